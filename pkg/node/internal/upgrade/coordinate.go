package upgrade

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

const (
	// turnAnnotation tells a node that it is drained, and may move to that release.
	turnAnnotation = "kubeferry.io/turn"
	// cordonAnnotation marks a cordon as ours to lift.
	cordonAnnotation = "kubeferry.io/cordoned"
)

// coordinate does once what only a control plane may: drain, uncordon and
// relay. All do it at the same time, to the same effect, so any may die.
func (u *upgrade) coordinate(ctx context.Context) (view, error) {
	reports, err := record.ReadReports(ctx, u.s)
	if err != nil {
		return view{}, err
	}
	v := u.viewOf(reports.Nodes)
	if err := u.relay(ctx, reports); err != nil {
		return v, err
	}
	api, err := u.s.Clients.API()
	if err != nil {
		return v, err
	}
	for _, node := range reports.Objects {
		if slices.Contains(v.turns, turns.Turn{Node: node.Name, Task: turns.Kubelet}) {
			// A lone node's pods have nowhere to go, and stay.
			v.blocked = errors.Join(v.blocked, u.grant(ctx, api, node, len(reports.Objects) > 1))
		} else if err := endTurn(ctx, api, node); err != nil {
			return v, err
		}
	}
	return v, record.Amend(ctx, api, false, func(r *record.Record) error {
		r.Rollout = v.Progress
		return nil
	})
}

// relay tells the etcd nodes, which cannot read the workers' reports, whether all of those have staged the bundle.
func (u *upgrade) relay(ctx context.Context, reports record.NodeReports) error {
	relayed := turns.Report{Target: u.target, Done: []turns.Task{turns.Stage}}
	for _, n := range reports.Nodes {
		if !n.Etcd && !n.ControlPlane && !n.Did(u.target, turns.Stage) {
			relayed.Done = nil
		}
	}
	return u.s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		return record.Reports.Key(record.AllWorkers).Set(ctx, c, false, relayed)
	})(ctx)
}

// grant takes a node one move towards its turn.
func (u *upgrade) grant(ctx context.Context, api kube.API, node corev1.Node, drain bool) error {
	p := kube.Annotate(turnAnnotation, &u.target)
	switch {
	case node.Annotations[turnAnnotation] == u.target:
		return nil
	case drain && !node.Spec.Unschedulable:
		p = kube.Annotate(cordonAnnotation, new("true"))
		p.Spec.Unschedulable = new(true)
	case drain:
		if err := api.Evict(ctx, node.Name); err != nil {
			return err
		}
	}
	p.Metadata.ResourceVersion = node.ResourceVersion // A slower control plane must not cordon it again.
	return api.PatchNode(ctx, node.Name, p)
}

func endTurn(ctx context.Context, api kube.API, node corev1.Node) error {
	cordoned := node.Annotations[cordonAnnotation] != ""
	if !cordoned && node.Annotations[turnAnnotation] == "" {
		return nil
	}
	p := kube.Annotate(turnAnnotation, nil)
	if cordoned {
		p.Metadata.Annotations[cordonAnnotation] = nil
		p.Spec.Unschedulable = new(false)
	}
	p.Metadata.ResourceVersion = node.ResourceVersion
	return api.PatchNode(ctx, node.Name, p)
}
