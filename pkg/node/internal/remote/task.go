package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/kits"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/upgrade"
)

// task is an assignment on the node that has it. In a dry run, it is the preview of a command.
type task struct {
	orders.Assignment
	s *session.Session
	// withdrawn is closed when the cluster takes the assignment back.
	withdrawn <-chan struct{}
	// unsaved are the handouts of a preview, by their owners.
	unsaved map[string][]byte
}

func (t task) run(ctx context.Context) error {
	if t.Task == orders.Settle {
		return t.settle(ctx)
	}
	if err := t.openSource(ctx); err != nil {
		return err
	}
	if t.Task == orders.Copy {
		if err := t.keepCopies(ctx); err != nil || t.Kind != orders.Load {
			return err
		}
	}
	switch t.Kind {
	case orders.Load:
		return t.load(ctx)
	case orders.Unload:
		return t.unload(ctx)
	case orders.Upgrade:
		return t.upgrade(ctx)
	case orders.Abort:
		return upgrade.Abort(ctx, t.s)
	case orders.Apply:
		return t.apply(ctx)
	}
	return fmt.Errorf("an order of the kind %q needs a newer nodeinstall", t.Kind)
}

// settle does what `status` would advise after an interrupt, as no user is there to read that.
func (t task) settle(ctx context.Context) error {
	switch {
	case t.s.State.CanRollBack():
		return upgrade.FinishInterrupted(ctx, t.s)
	case t.s.State.Trying != 0:
		return plan.Reconcile(ctx, t.s, plan.Options{Addons: apps.Skip})
	}
	return nil
}

func (t task) openSource(ctx context.Context) (err error) {
	set := t.s.Bundles
	if t.Bundle != "" && set.Source == nil {
		set.Source, err = set.Borrow(ctx, t.Bundle, t.s.Kit.Cluster.Trust.Keys)
	}
	return err
}

// keepCopies has a control plane hold all that the other nodes will ask for.
func (t task) keepCopies(ctx context.Context) error {
	s := t.s
	handouts := t.Handouts()
	for _, owner := range slices.Sorted(maps.Keys(handouts)) {
		data, err := t.handout(ctx, owner)
		if err != nil {
			return err
		}
		if err := session.SaveHandout(s.Host.Files, owner, data); err != nil {
			return err
		}
	}
	if t.Bundle == "" {
		return nil
	}
	s.State.Offered = t.Bundle
	steps := s.Bundles.StageSteps(s.Run, []digest.Digest{t.Bundle}, true)
	for i := range steps { // The other nodes' blobs are what this is for.
		steps[i].Optional = false
	}
	if err := s.Run.Run(ctx, steps...); err != nil {
		return err
	}
	return s.Save()
}

func (t task) handout(ctx context.Context, owner string) ([]byte, error) {
	if data := t.unsaved[owner]; data != nil {
		return data, nil
	}
	wanted := t.Handouts()[owner]
	if data, _ := t.s.Host.Files.ReadFile(session.HandoutFile(owner, wanted)); digest.FromBytes(data) == wanted {
		return data, nil
	}
	return t.s.Peers.Handout(ctx, owner, wanted)
}

// options gives what changes the cluster to the lead alone, so a node that catches up can delete nothing.
func (t task) options(ctx context.Context) (apps.Options, error) {
	switch t.Task {
	case orders.Copy:
		return apps.Options{OnUse: t.OnUse, Part: apps.Preparation}, nil
	case orders.Follow:
		return apps.Options{OnUse: t.OnUse, Part: apps.NodeOnly}, nil
	case orders.Lead, orders.Settle:
	}
	opts := apps.Options{OnUse: t.OnUse, Purge: t.Purge, NoHooks: t.NoHooks, Ordered: true}
	if t.Values == "" {
		return opts, nil
	}
	data, err := t.handout(ctx, orders.ValuesOwner)
	if err != nil {
		return opts, err
	}
	err = json.Unmarshal(data, &opts.Values)
	return opts, err
}

func (t task) load(ctx context.Context) error {
	opts, err := t.options(ctx)
	if err != nil {
		return err
	}
	t.s.Waive(t.Waive)
	return apps.Load(ctx, t.s, opts)
}

func (t task) unload(ctx context.Context) error {
	opts, err := t.options(ctx)
	if err != nil {
		return err
	}
	err = apps.Unload(ctx, t.s, t.Name, opts)
	if errors.Is(err, apps.ErrUnknown) && !t.s.Run.DryRun { // Other nodes may have it.
		return nil
	}
	return err
}

func (t task) upgrade(ctx context.Context) error {
	if err := t.takeKit(ctx); err != nil {
		return err
	}
	opts := upgrade.Options{Waive: t.Waive, Stop: t.withdrawn, Ordered: !t.s.Run.DryRun}
	err := upgrade.Run(ctx, t.s, opts)
	if errors.Is(err, upgrade.ErrStopped) {
		return errWithdrawn
	}
	return err
}

func (t task) apply(ctx context.Context) error {
	s := t.s
	if s.State.Target != "" {
		return step.Advise(errors.New("this node is in the middle of an upgrade"),
			"give the kits to `nodeinstall cluster upgrade BUNDLE --kit KITS`, "+
				"or run `nodeinstall cluster upgrade --abort` first")
	}
	// It may have been installed, or given a kit by hand, since.
	if t.Late && s.Own.Site.Generation >= t.Generation && s.State.Trying == 0 {
		return nil
	}
	if err := t.takeKit(ctx); err != nil {
		return err
	}
	s.Waive(t.Waive)
	if err := hostprep.RequirePreflight(ctx, s); err != nil {
		return err
	}
	return plan.Reconcile(ctx, s, plan.Options{Addons: apps.Require})
}

func (t task) takeKit(ctx context.Context) error {
	name := t.s.Own.Node.Name
	if t.Kits[name] == "" {
		return nil
	}
	raw, err := t.handout(ctx, name)
	if err != nil {
		return fmt.Errorf("fetch this node's kit: %w", err)
	}
	k, err := session.ParseKit(raw)
	if err != nil {
		return err
	}
	return kits.Use(ctx, t.s, k)
}

// hasKit reports whether an assignment only finishes a change to the kit that is the node's own by now.
func hasKit(s *session.Session, a orders.Assignment) bool {
	return a.Kind == orders.Apply && a.Kits[s.Own.Node.Name] == digest.FromBytes(s.Own.Raw)
}
