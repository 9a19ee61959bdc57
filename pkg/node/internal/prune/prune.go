package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Pruner acts on one add-on's objects.
type Pruner struct {
	Session   *session.Session
	Inventory *inventory.Inventory
	// Purge also deletes what holds data.
	Purge bool
	// Limit, if set, bounds each wait.
	Limit time.Duration
}

// Fates says what would become of some of the add-on's objects, if they left it. It changes nothing.
func (p Pruner) Fates(ctx context.Context, api kube.API, leaving []inventory.Entry) ([]Fate, error) {
	if len(leaving) == 0 {
		return nil, nil
	}
	f := facts{addon: p.Inventory.Name, leaving: leaving, staying: p.Inventory.Except(leaving), purge: p.Purge}
	all, err := inventory.All(ctx, api)
	if err != nil {
		return nil, err
	}
	for _, other := range all {
		if other.Name != f.addon {
			f.others = append(f.others, other.Current()...)
		}
	}
	if f.volumes, err = api.List(ctx, kube.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, ""); err != nil {
		return nil, step.Unknown(err)
	}
	if f.live, err = inventory.Live(ctx, api, leaving); err != nil {
		return nil, err
	}
	return f.fates(), nil
}

// Leaving returns the objects that are still to be pruned.
func (p Pruner) Leaving() []inventory.Entry {
	leaving := p.Inventory.In(inventory.Departed)
	if p.Purge {
		leaving = append(leaving, p.Inventory.In(inventory.Kept)...)
	}
	return leaving
}

// Departed prunes the objects that have left the add-on and that only accepts, and saves the inventory.
func (p Pruner) Departed(ctx context.Context, only func(inventory.Entry) bool) error {
	leaving := p.Leaving()
	var fates []Fate
	err := p.until(ctx, "the API", func(ctx context.Context, api kube.API) (err error) {
		fates, err = p.Fates(ctx, api, leaving)
		return err
	})
	if err != nil {
		return err
	}
	for turn := range turns {
		some := slices.DeleteFunc(slices.Clone(fates), func(f Fate) bool { return turnOf(f.ID) != turn || !only(f.Entry) })
		if err := p.carryOut(ctx, some); err != nil {
			return err
		}
	}
	return p.until(ctx, "the API", p.Inventory.Save)
}

// Any accepts every object.
func Any(inventory.Entry) bool { return true }

const turns = 5

// turnOf orders deletions, so that nothing waits for a controller or a webhook that has gone.
func turnOf(id addon.ID) int {
	switch group := id.GroupKind().Group; {
	case id.IsNamespace():
		return 4
	case id.HoldsData():
		return 3
	case group == "admissionregistration.k8s.io" || group == "apiregistration.k8s.io":
		return 1
	case id.IsCustom():
		return 0
	}
	return 2
}

// carryOut returns once the objects that it deletes are gone.
func (p Pruner) carryOut(ctx context.Context, fates []Fate) error {
	var deleted []inventory.Entry
	for _, f := range slices.Backward(fates) {
		err := p.until(ctx, "the API to prune "+f.ID.String(), func(ctx context.Context, api kube.API) error {
			return p.act(ctx, api, &f)
		})
		if err != nil {
			return err
		}
		switch f.Action {
		case Keep:
			p.Session.Out.Linef("note: %s", f)
			p.Inventory.Find(f.ID).State = inventory.Kept
		case Delete:
			deleted = append(deleted, f.Entry)
		default:
			p.Inventory.Forget(f.ID)
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	err := p.until(ctx, "objects of add-on "+p.Inventory.Name+" to go", func(ctx context.Context, api kube.API) error {
		return gone(ctx, api, deleted)
	})
	if err != nil {
		return err
	}
	for _, e := range deleted {
		p.Inventory.Forget(e.ID)
	}
	return nil
}

func (p Pruner) act(ctx context.Context, api kube.API, f *Fate) error {
	if f.Action == DeleteIfEmpty {
		f.Action = Delete
		if f.Why = occupant(ctx, api, f.Name); f.Why != "" {
			f.Action = Keep
		}
	}
	switch f.Action {
	case Yield:
		return p.yield(ctx, api, f.Ref())
	case Delete:
		return api.Remove(ctx, f.Ref())
	default:
		return nil
	}
}

// yield also takes Helm's marks off an object, or a later load would take it for the add-on's own.
func (p Pruner) yield(ctx context.Context, api kube.API, ref kube.Ref) error {
	if err := api.Yield(ctx, ref, kube.Manager(p.Inventory.Name)); err != nil {
		return err
	}
	live, err := api.Metadata(ctx, ref)
	if err != nil || live == nil || !p.Inventory.InRelease(live) {
		return err
	}
	return api.Yield(ctx, ref, helm.Manager, inventory.ReleaseName)
}

func gone(ctx context.Context, api kube.API, entries []inventory.Entry) error {
	live, err := inventory.Live(ctx, api, entries)
	if err != nil {
		return err
	}
	var errs []error
	for i, meta := range live {
		if meta == nil {
			continue
		}
		err := fmt.Errorf("%s is still being deleted", entries[i].ID)
		if len(meta.Finalizers) > 0 {
			err = step.Advise(fmt.Errorf("%w, and waits for %s", err, strings.Join(meta.Finalizers, ", ")),
				"if the controller of a finalizer is gone for good, remove the finalizer with `kubectl edit`")
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (p Pruner) until(ctx context.Context, what string, do func(context.Context, kube.API) error) error {
	return p.Session.UntilAPIWithin(ctx, p.Limit, what, do)
}
