package plan

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
)

func (p *plan) choosesEventsStore() bool {
	return p.node.Cluster.Etcd.SeparateEvents && p.node.Has(cluster.ControlPlane)
}

// eventsSteps need the main etcd, and come before the API server.
func (p *plan) eventsSteps() (steps []step.Step) {
	s := p.s
	if p.node.RunsEvents() {
		steps = append(steps, events.MemberStep(s, p.node, p.components.Named(component.EventsName), p.opts.Etcd.Rejoin))
	}
	if p.choosesEventsStore() {
		steps = append(steps, events.UserStep(s, p.remakePods))
	}
	return steps
}

func (p *plan) remakePods(ctx context.Context) error {
	p.describe()
	defer p.describe()
	return p.s.Run.Run(ctx, p.kubeadmStep())
}

// apiServerSteps start the API server, and wait for it. Its pod may be made anew after they are listed.
func (p *plan) apiServerSteps(phase string) []step.Step {
	api := func() component.Component { return p.components.Named(config.APIServer) }
	if !p.choosesEventsStore() {
		return append(p.startSteps(api(), phase), p.await(api(), phase))
	}
	return append(p.checkFlags(api()),
		late(func() step.Step { return rollout.Step(p.s, p.node, api(), phase) }),
		late(func() step.Step { return p.await(api(), phase) }))
}

// late returns a step that works from the node's description at the time when it runs.
func late(current func() step.Step) step.Step {
	listed := current()
	listed.Check = func(ctx context.Context) []step.Change { return current().Check(ctx) }
	listed.Apply = func(ctx context.Context) error { return current().Apply(ctx) }
	return listed
}

// leaveEvents comes after the API server runs with the node's own kit.
func (p *plan) leaveEvents(ctx context.Context) error {
	s := p.s
	if events.Involves(s) {
		if err := s.Run.Run(ctx, events.LeaveStep(s)); err != nil {
			return err
		}
	}
	if s.Run.DryRun || !events.HasLeft(s) {
		return nil
	}
	p.describe()
	return s.Run.Run(ctx, append(hostprep.FirewallSteps(s, p.node, p.components), p.leftoversStep())...)
}
