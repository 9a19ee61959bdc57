package kits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// stageKits words where the site folder keeps the kits for an epoch.
func stageKits(epoch int) string {
	return fmt.Sprintf("SITE/rotation/stage-%d", kit.StageNumber(epoch))
}

// checkRotation refuses a stage of CA rotation that would cut this node off from the others, or them from it.
func checkRotation(ctx context.Context, s *session.Session, next *kit.Kit) error {
	epoch := s.Own.Site.Epoch
	switch {
	case next.Site.Epoch == epoch || !s.State.Installed:
		return nil
	case next.Site.Epoch < epoch:
		return step.Advise(errors.New("the kit is from an earlier stage of CA rotation than this node"),
			"use the site folder's current kit")
	case certs.CAExpired(s.Own.Kit) || next.Site.Rotation == kit.ReplacedExpired: // Nobody trusts anybody as it is.
		return nil
	case next.Site.Epoch == epoch+1 && next.Site.Stage() == kit.TrustBoth: // Trusting more cuts no one off.
		return nil
	case !s.Node().IsServer():
		names, err := refusing(ctx, s, next)
		return cmp.Or(err, behind(names, next))
	case next.Site.Epoch > epoch+1:
		return step.Advise(errors.New("the kit is more than one stage of CA rotation ahead of this node"),
			"run `nodeinstall certs rotate-ca --kit %s` here first", stageKits(epoch+1))
	}
	reports, err := session.Ask(ctx, s, "the cluster", record.ReadReports)
	if err != nil {
		return fmt.Errorf("find out whether the other nodes are ready for this stage of CA rotation: %w", err)
	}
	var names []string
	for _, n := range reports.Nodes {
		if n.Name != next.Node.Name && n.Report.Epoch < next.Site.Epoch-1 {
			names = append(names, n.Name)
		}
	}
	return behind(names, next)
}

func behind(names []string, next *kit.Kit) error {
	if len(names) == 0 {
		return nil
	}
	return step.Advise(
		fmt.Errorf("%s did not finish the previous stage of CA rotation, so nothing was changed", strings.Join(names, ", ")),
		"run `nodeinstall certs rotate-ca --kit %s` on %s; "+
			"if it is gone for good, run `nodeinstall remove %[2]s` on a control plane",
		stageKits(next.Site.Epoch-1), names[0])
}

// refusing lists the control planes that a worker could not use with a kit.
func refusing(ctx context.Context, s *session.Session, k *kit.Kit) ([]string, error) {
	planes := slices.DeleteFunc(s.Node().Cluster.With(cluster.ControlPlane), func(n cluster.Node) bool {
		return !slices.ContainsFunc(k.Cluster.Nodes, membership.Named(n.Name))
	})
	names := make([]string, len(planes))
	err := parallel.Each(ctx, len(planes)+1, planes, func(i int, n cluster.Node) error {
		if _, err := session.Ask(ctx, s, "the API server on "+n.Name, ownObjectFrom(n, k)); err != nil {
			names[i] = n.Name
		}
		return nil
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

// ownObjectFrom makes a read of the worker's Node from one API server, with the identity in a kit.
func ownObjectFrom(plane cluster.Node, k *kit.Kit) func(context.Context, *session.Session) (corev1.Node, error) {
	id := pki.Identity{Trust: k.Authority(kit.KubernetesCA).Cert, Pair: k.Pair(kit.Kubelet)}
	return func(ctx context.Context, s *session.Session) (object corev1.Node, err error) {
		api, err := s.Host.Peers.API(id, config.DirectAPI(plane))
		if err != nil {
			return object, err
		}
		defer api.Close()
		object, err = api.Node(ctx, k.Node.Name)
		if apierrors.IsNotFound(err) {
			return object, nil
		}
		return object, err
	}
}

const currentKeys = "use the site folder's current kit; if that folder is older than the cluster, " +
	"rebuild it on a control plane with `nodeinstall site recover " + session.KitFile + " -o DIR`"

// checkKeys refuses a kit that lacks one of a control plane's keys for secrets. Any of them may have been used.
func checkKeys(have []string, next *kit.Kit) error {
	lacking := next.Keyring().Lacks(have)
	if lacking == "" || !next.Node.Has(cluster.ControlPlane) {
		return nil
	}
	return step.Advise(
		fmt.Errorf("the kit lacks this node's key for secrets %q, so nothing was changed", lacking), currentKeys)
}
