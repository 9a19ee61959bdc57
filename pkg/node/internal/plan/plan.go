// Package plan is the one list of steps that makes a host what its kit and state
// say. Every operation that changes a node ends in it; a dry run and `status` run its checks.
package plan

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/flagcheck"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/virtualip"
)

// Options are how an operation departs from `up`.
type Options struct {
	// Upgrade moves the cluster's objects to this node's release.
	Upgrade bool
	// Addons applies to those of the Kubernetes bundle.
	Addons apps.Mode
	Etcd   etcdops.Options
	// Thorough hashes all that is installed and compares etcd's members, as `status` and `repair` do.
	Thorough bool
	// Renew replaces every certificate.
	Renew bool
	// SkipDNS does not wait for the cluster's DNS.
	SkipDNS bool
	// Impatient gives up with ErrClusterAbsent, once the node's programs run, if the cluster does not answer soon.
	Impatient bool
}

// ErrClusterAbsent says that this node has done its part, and that the rest needs the others.
var ErrClusterAbsent = errors.New("the cluster is not back yet")

// plan is one pass towards one description of the node.
type plan struct {
	s           *session.Session
	opts        Options
	node        desired.Node
	components  component.List
	credentials certs.Credentials
	// noCredentials is why they could not be chosen. It fails a step, so that `status` can report it beside the rest.
	noCredentials error
	// kubeletRan is true if the kubelet was there before this pass, and so may have registered long ago.
	kubeletRan bool
}

func newPlan(s *session.Session, opts Options) *plan {
	p := &plan{s: s, opts: opts}
	p.credentials, p.noCredentials = certs.Choose(s.Host.Files, s.Node(), opts.Renew)
	p.describe()
	return p
}

// describe takes in the static pods that kubeadm has made since.
func (p *plan) describe() {
	p.node = p.s.Node().WithCredentials(p.credentials.Files)
	p.components = component.All(p.node)
}

// Reconcile converges the node, and records that it is done.
func Reconcile(ctx context.Context, s *session.Session, opts Options) error {
	if err := Converge(ctx, s, opts); err != nil {
		return err
	}
	return Finish(ctx, s)
}

// Converge runs the plan. A new kit is validated first, and rolled back if it fails.
func Converge(ctx context.Context, s *session.Session, opts Options) error {
	s.Ledger.Thorough = opts.Thorough
	p := newPlan(s, opts)
	p.kubeletRan = s.Host.IsActive(ctx, config.Kubelet)
	if s.Lost.Ledger {
		if err := s.Run.Run(ctx, ledgerStep(s)); err != nil {
			return err
		}
	}
	if err := p.validate(ctx); err != nil {
		return err
	}
	if p.credentials.CutOver { // The old CAs are of no use to go back to.
		s.Own = s.Kit
	}
	start := p.start
	if s.TriesKit() {
		start = p.tryKit
	}
	if err := start(ctx); err != nil {
		return err
	}
	if err := p.leaveEvents(ctx); err != nil {
		return err
	}
	if err := s.Run.RunTitled(ctx, "part 3 of 3", p.joinCluster()...); err != nil {
		return err
	}
	return p.catchUp(ctx)
}

// validate refuses what is known not to work, and changes nothing.
func (p *plan) validate(ctx context.Context) error {
	s := p.s
	if p.noCredentials != nil && !s.Run.DryRun {
		return p.noCredentials
	}
	if fields := p.node.UnreadableFields(); len(fields) > 0 && (s.TriesKit() || !s.State.Installed) {
		return step.Advise(
			fmt.Errorf("the kit has %s, which the bundle's kubeferry 0.1 cannot read", strings.Join(fields, ", ")),
			"first give the nodes a bundle that this kubeferry has built; to get a site folder without that, "+
				"run `nodeinstall site recover %s -o DIR` on a control plane", session.KitFile)
	}
	if !s.State.Installed { // It has no programs to ask yet. Each is asked before its first start.
		return nil
	}
	if err := virtualip.Admit(ctx, s); err != nil {
		return err
	}
	isNew := s.TriesKit() // checkKeys may make the kit the node's own at once.
	if err := p.checkKeys(ctx); err != nil {
		return err
	}
	if s.TriesKit() && !p.credentials.CutOver {
		if err := rollout.RefuseFailedKit(ctx, s); err != nil {
			return err
		}
	}
	if isNew || (p.opts.Thorough || s.Lost.Kit) && !s.Run.DryRun {
		if err := flagcheck.Check(ctx, s, s.State.Parts, p.components...); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	return p.previewPods(ctx)
}

// start writes the node's files and has its programs run with them.
func (p *plan) start(ctx context.Context) error {
	if err := p.s.Run.RunTitled(ctx, "part 1 of 3", p.writeFiles()...); err != nil {
		return err
	}
	p.describe()
	if p.opts.Impatient && !p.s.Run.DryRun {
		if err := p.revive(ctx); err != nil {
			return err
		}
	}
	return p.s.Run.RunTitled(ctx, "part 2 of 3", slices.Concat(p.startServices(), p.startKubernetes())...)
}

// tryKit makes a kit the node's own only once all that it changes is healthy.
func (p *plan) tryKit(ctx context.Context) error {
	s := p.s
	generation := s.Kit.Site.Generation
	if !s.Run.DryRun {
		s.State.Trying = generation
	}
	var cause error
	err := rollout.Try(ctx, s, rollout.Change{
		Apply: func(ctx context.Context) error {
			if cause = p.start(ctx); cause == nil && !s.Run.DryRun {
				cause = p.prove(ctx)
			}
			return cause
		},
		Bad: rollout.Failed,
		Undo: func(ctx context.Context) error {
			rollout.FailTrial(ctx, s, generation, cause)
			s.UseKit(s.Own)
			err := undo(ctx, s)
			rollout.FailTrial(ctx, s, generation, cause) // etcd itself may have been down until now.
			return err
		},
		Undone: "this node is back on its previous settings",
		Next:   rollout.CorrectTheKit,
	})
	if err != nil {
		return err
	}
	s.Own = s.Kit
	s.State.Trying = 0
	return s.Run.Run(ctx, s.SaveStep("cluster"))
}

func undo(ctx context.Context, s *session.Session) error {
	p := newPlan(s, Options{})
	if err := p.start(ctx); err != nil {
		return err
	}
	if p.node.Has(cluster.ControlPlane) {
		if err := s.Run.Run(ctx, p.coreObjects().Step(s)); err != nil {
			return err
		}
	}
	if err := p.leaveEvents(ctx); err != nil {
		return err
	}
	if err := p.awaitUnproven(ctx); err != nil {
		return err
	}
	s.State.Trying = 0
	return s.Run.Run(ctx, p.leftoversStep(), s.SaveStep("cluster"))
}

// catchUp follows any members that the node has learnt of on the way.
func (p *plan) catchUp(ctx context.Context) error {
	s := p.s
	if s.Run.DryRun {
		return nil
	}
	if reflect.DeepEqual(p.node.Cluster.Nodes, s.Node().Cluster.Nodes) {
		s.State.Following = false
		return nil
	}
	s.UseKit(s.Kit)
	return Follow(ctx, s)
}

// Follow changes what depends on the cluster's members, and nothing else.
func Follow(ctx context.Context, s *session.Session) error {
	p := newPlan(s, Options{})
	steps := []step.Step{s.SaveStep("host"), hostprep.HostsStep(s, p.node)}
	for _, c := range p.components {
		if c.Name == component.BalancerName {
			steps = append(steps, rollout.Step(s, p.node, c, "host"))
		}
	}
	if p.node.Has(cluster.ControlPlane) {
		steps = append(steps, p.credentialsStep(), p.kubeadmStep())
	}
	if err := s.Run.Run(ctx, append(steps, p.eventsSteps()...)...); err != nil {
		return err
	}
	p.describe()
	for _, c := range p.components.At(component.ControlPlane) {
		if err := s.Run.Run(ctx, rollout.Step(s, p.node, c, "control plane")); err != nil {
			return err
		}
	}
	if err := p.leaveEvents(ctx); err != nil {
		return err
	}
	s.State.Following = false
	return s.Save()
}

// Finish records that the node is what its state says, and tells the cluster.
func Finish(ctx context.Context, s *session.Session) error {
	if s.Run.DryRun {
		return nil
	}
	s.State.Finish(s.Bundles.Release(s.State.Node).String(), s.Own.Site.Epoch)
	if err := s.Host.Files.RemoveAll(component.HoldFile); err != nil {
		return err
	}
	if err := apps.Tidy(ctx, s); err != nil {
		return err
	}
	if err := rollout.EndTrial(ctx, s); err != nil {
		return err
	}
	if err := record.Post(ctx, s); err != nil {
		return err
	}
	return s.Ledger.Restarted(Renewal)
}
