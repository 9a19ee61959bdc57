package agent

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// tendNodes turns away removed nodes that have registered again, and labels new ones.
func tendNodes(ctx context.Context, s *session.Session, api kube.API, members membership.Members) error {
	for _, removed := range members.Removed {
		if err := judgeReturn(ctx, s, api, removed); err != nil {
			return err
		}
	}
	unlabelled, err := api.Nodes(ctx, "!"+plan.ManagedLabel)
	if err != nil {
		return err
	}
	return plan.LabelNodes(ctx, api, s.Own.Kit, unlabelled, false)
}

// judgeReturn ends a removal for a fresh install, which is born with the removal's revision, and for no other Node.
func judgeReturn(ctx context.Context, s *session.Session, api kube.API, removed membership.Removal) error {
	object, err := api.Node(ctx, removed.Name)
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case object.Annotations[plan.ReadmittedAnnotation] != strconv.Itoa(removed.Revision):
		s.Out.Linef("deleting node %s, which was removed from the cluster", removed.Name)
		return api.DeleteNode(ctx, removed.Name)
	}
	_, err = record.ShareMembers(ctx, s, false, func(m membership.Members) membership.Members {
		if m.RemovedAt(removed.Name) != removed.Revision {
			return m
		}
		return m.Readmit(removed.Name)
	})
	return err
}

// fenced lists the units that would bring a removed node back into the cluster.
func fenced(h host.Host) []string {
	units := []string{config.Kubelet, config.Etcd}
	if h.Exists(config.UnitDir + config.EtcdEvents) {
		units = append(units, config.EtcdEvents)
	}
	return units
}

func unfenced(h host.Host) bool {
	return slices.ContainsFunc(fenced(h), func(unit string) bool { return h.Exists(component.BootLink(unit)) })
}

// fence stops a removed node for good, and deletes none of its data. The links go
// last, so that an interrupted run is repeated.
func fence(ctx context.Context, s *session.Session) error {
	if err := s.Save(); err != nil {
		return err
	}
	for _, unit := range fenced(s.Host) {
		if err := s.Host.Units.Stop(ctx, unit); err != nil {
			return err
		}
	}
	if s.Host.IsActive(ctx, config.Containerd) {
		if err := s.Host.Runtime.RemovePods(ctx, containerd.AllPods); err != nil {
			return err
		}
	}
	for _, unit := range fenced(s.Host) {
		if err := s.Host.Files.RemoveAll(component.BootLink(unit)); err != nil {
			return err
		}
	}
	return nil
}
