package apps

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/prune"
)

// removesAddons reports whether this is an update, which removes the add-ons that its bundle no longer has.
// Release 0.1 left them running, so only a later bundle does that.
func (b bundle) removesAddons() bool {
	isUpdate := !b.isCore() || b.s.State.Previous != "" || b.s.State.Target != ""
	isOld := b.isCore() && b.contents().Kubeferry == "0.1.0"
	return b.mode == Require && isUpdate && !isOld
}

// pruning is the work that is left once a bundle's add-ons are up.
type pruning struct {
	// thinned have objects that have left them, and dropped have left the bundle.
	thinned, dropped []*inventory.Inventory
}

func (b bundle) findPruning(ctx context.Context, api kube.API) (p pruning, _ error) {
	r, all, err := installed(ctx, b.s, api)
	if err != nil {
		return p, step.Unknown(err)
	}
	addons := b.addons()
	isBehind := func(a bundled) bool { return !a.mine(r) || !a.cameUp(r) && !b.s.Run.DryRun }
	if slices.ContainsFunc(addons, isBehind) || b.isCore() && !b.isClusters(r) {
		return p, nil
	}
	for _, inv := range all {
		hasLeftovers := len(b.pruner(inv).Leaving()) > 0
		isOfBundle := inv.Core == b.isCore() && (inv.Core || inv.Bundle == b.contents().Name)
		switch inBundle := slices.ContainsFunc(addons, func(a bundled) bool { return a.Name == inv.Name }); {
		case inBundle && hasLeftovers:
			p.thinned = append(p.thinned, inv)
		case !inBundle && isOfBundle && b.removesAddons() && (!isRemoved(r, inv.Name) || hasLeftovers):
			p.dropped = append(p.dropped, inv)
		}
	}
	sortForRemoval(p.thinned)
	sortForRemoval(p.dropped)
	return p, nil
}

// sortForRemoval puts add-ons in the reverse of their bundles' order, as a later one may need an earlier one.
func sortForRemoval(all []*inventory.Inventory) {
	slices.SortStableFunc(all, func(a, b *inventory.Inventory) int { return b.Position - a.Position })
}

// pruneStep comes after all of a bundle's add-ons, since an object may have moved from one to another.
// A failure must not hold up the node's own install or upgrade.
func (b bundle) pruneStep() step.Step {
	check := func(ctx context.Context) (changes []step.Change) {
		failures := step.Unless(b.s.WithAPI(func(ctx context.Context, api kube.API) error {
			p, err := b.findPruning(ctx, api)
			if err != nil {
				return err
			}
			changes, err = b.describePruning(ctx, api, p)
			return err
		}))(ctx)
		return append(failures, changes...)
	}
	apply := func(ctx context.Context) error {
		var p pruning
		err := b.until(ctx, func(ctx context.Context, api kube.API) (err error) {
			p, err = b.findPruning(ctx, api)
			return err
		})
		if err != nil {
			return err
		}
		return b.prune(ctx, p)
	}
	return step.Step{
		Name: "prune bundle " + b.contents().Name, Phase: "cluster", Check: check, Apply: apply,
		Optional: b.isCore() || b.mode == Attempt,
	}
}

func (b bundle) describePruning(ctx context.Context, api kube.API, p pruning) (changes []step.Change, _ error) {
	for _, inv := range slices.Concat(p.dropped, p.thinned) {
		leaving := b.pruner(inv).Leaving()
		if slices.Contains(p.dropped, inv) {
			leaving = append(leaving, inv.Current()...)
			changes = append(changes, step.Change{What: "add-on " + inv.Name + " is to be removed"})
		}
		fates, err := b.pruner(inv).Fates(ctx, api, leaving)
		if err != nil {
			return nil, err
		}
		changes = append(changes, describe(inv.Name, fates)...)
		if len(changes) == 0 && !b.s.Run.DryRun { // Helm has deleted them, and the inventory has yet to follow.
			changes = append(changes, step.Change{What: "objects have left add-on " + inv.Name})
		}
	}
	return changes, nil
}

func (b bundle) prune(ctx context.Context, p pruning) error {
	for _, inv := range p.dropped {
		if err := b.withInventory(ctx, inv.Name, b.removeAddon); err != nil {
			return fmt.Errorf("add-on %s: %w", inv.Name, err)
		}
	}
	for _, inv := range p.thinned {
		err := b.withInventory(ctx, inv.Name, func(ctx context.Context, inv *inventory.Inventory) error {
			return b.pruner(inv).Departed(ctx, prune.Any)
		})
		if err != nil {
			return fmt.Errorf("add-on %s: %w", inv.Name, err)
		}
	}
	return nil
}
