package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	// turnAnnotation tells a node that it is drained, and may move to that release.
	turnAnnotation = "kubeferry.io/turn"
	// cordonAnnotation marks a cordon as ours to lift.
	cordonAnnotation = "kubeferry.io/cordoned"
)

// progress is where an upgrade stands, for the nodes that cannot read the reports.
type progress struct {
	Target  string `json:"target"`
	Waiting string `json:"waiting,omitempty"`
	Failed  string `json:"failed,omitempty"`
}

// view is one look at an upgrade.
type view struct {
	progress
	turns []rollout.Turn
	// blocked says why a drain has not finished.
	blocked error
}

func (u *upgrade) viewOf(nodes []rollout.Node) view {
	turns, failed := rollout.Next(nodes, u.target, u.node.Cluster.Upgrade.Batch)
	v := view{progress: progress{Target: u.target}, turns: turns}
	for _, n := range failed {
		v.Failed += fmt.Sprintf("on %s, %s; ", n.Name, n.Report.Failed)
	}
	if len(turns) > 0 {
		var names []string
		for _, t := range turns[:min(len(turns), 10)] {
			names = append(names, t.Node)
		}
		v.Waiting = fmt.Sprintf("it is the turn of %s (%s); `nodeinstall upgrade` must be running there", strings.Join(names, ", "), turns[0].Task)
	}
	return v
}

// await returns when a task is this node's to do or, with no task, when every node is done.
func (u *upgrade) await(ctx context.Context, what string, task rollout.Task) error {
	return u.run.Until(ctx, step.Wait{For: what, Probe: func(ctx context.Context) error {
		v, err := u.observe(ctx, task)
		if err != nil {
			return err
		}
		if u.stale == nil || v.Failed == "" {
			u.stale = &v.Failed
		}
		switch {
		case v.Failed != *u.stale:
			return step.Fatal(fmt.Errorf("the upgrade has stopped: %sits output there has the cause\n%s", v.Failed, waysOut))
		case v.Failed != "":
			return fmt.Errorf("%srun `nodeinstall upgrade` there again", v.Failed)
		case task == "" && len(v.turns) == 0:
			return nil
		case task == rollout.Kubelet && u.drained(ctx):
			return nil
		case task != rollout.Kubelet && slices.Contains(v.turns, rollout.Turn{Node: u.node.Name, Task: task}):
			return u.serversHealthy(ctx) // Another may have lost power since its own turn.
		case v.Waiting == "":
			return errors.New("no control plane has started this upgrade")
		}
		return errors.Join(errors.New(v.Waiting), v.blocked)
	}})
}

func (u *upgrade) observe(ctx context.Context, task rollout.Task) (v view, err error) {
	switch {
	case u.node.Has(cluster.ControlPlane):
		return u.coordinate(ctx)
	case task != rollout.Kubelet:
		b, err := u.readBoard(ctx)
		return u.viewOf(append(b.nodes, rollout.Node{Name: allWorkers, Report: b.relayed})), err
	}
	err = u.withAPI(func(ctx context.Context, api *kube.Client) error {
		r, err := readRecord(ctx, api)
		if r.Rollout.Target == u.target {
			v.progress = r.Rollout
		}
		return err
	})(ctx)
	return v, err
}

func (u *upgrade) drained(ctx context.Context) (granted bool) {
	_ = u.withAPI(func(ctx context.Context, api *kube.Client) error {
		node, err := api.Node(ctx, u.node.Name)
		granted = node.Annotations[turnAnnotation] == u.target
		return err
	})(ctx)
	return granted
}

// coordinate does once what only a control plane may: drain, uncordon and
// relay. All do it at the same time, to the same effect, so any may die.
func (u *upgrade) coordinate(ctx context.Context) (v view, err error) {
	b, err := u.readBoard(ctx)
	if err != nil {
		return v, err
	}
	v = u.viewOf(b.nodes)
	if staged := len(v.turns) > 0 && v.turns[0].Task != rollout.Stage; staged && b.relayed.Target != u.target {
		err = u.withEtcd(func(ctx context.Context, c *etcd.Client) error {
			return c.Put(ctx, reportsPrefix+allWorkers, encodeReport(rollout.Report{Target: u.target, Done: []rollout.Task{rollout.Stage}}))
		})(ctx)
	}
	return v, errors.Join(err, u.withAPI(func(ctx context.Context, api *kube.Client) error {
		for _, node := range b.objects {
			if slices.Contains(v.turns, rollout.Turn{Node: node.Name, Task: rollout.Kubelet}) {
				v.blocked = errors.Join(v.blocked, u.grant(ctx, api, node, len(b.objects) > 1))
			} else if err := release(ctx, api, node); err != nil {
				return err
			}
		}
		return amend(ctx, api, false, func(r *record) error {
			r.Rollout = v.progress
			return nil
		})
	})(ctx))
}

// grant takes a node one move towards its turn. A lone node's pods have nowhere to go, and stay.
func (u *upgrade) grant(ctx context.Context, api *kube.Client, node corev1.Node, drain bool) error {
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

// release ends a node's turn.
func release(ctx context.Context, api *kube.Client, node corev1.Node) error {
	cordoned := node.Annotations[cordonAnnotation] != ""
	if !cordoned && node.Annotations[turnAnnotation] == "" {
		return nil
	}
	p := kube.Annotate(turnAnnotation, nil)
	if cordoned {
		p.Metadata.Annotations[cordonAnnotation], p.Spec.Unschedulable = nil, new(false)
	}
	p.Metadata.ResourceVersion = node.ResourceVersion
	return api.PatchNode(ctx, node.Name, p)
}
