package apps

import (
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

// adopt makes the running version the release's first revision, if the node still has that version.
func (r *release) adopt(ctx context.Context) error {
	running, found := findAddon(r.s, r.record, r.Name)
	if !found || running.Helm {
		return nil
	}
	parts, err := running.patched(ctx, addon.Site{Patches: r.site.Patches, SkipImages: r.site.SkipImages})
	if err != nil { // The site's patches have changed with the add-on.
		parts, err = running.patched(ctx, addon.Site{})
	}
	if err != nil {
		return err
	}
	baseline := slices.DeleteFunc(slices.Clone(parts.After), func(o objects.Object) bool {
		e := r.inventory.Find(addon.IDOf(o, running.Namespace))
		return e == nil || !e.Released || !e.Lasts() || e.IsCRD() || charts.Events(o) != ""
	})
	helm.Guard(baseline, r.Namespace, r.guarded())
	if err := r.until(ctx, r.history.Drop); err != nil { // An earlier attempt may have got this far.
		return err
	}
	if err := r.watch(ctx, func(ctx context.Context) error { return r.client.Baseline(ctx, baseline) }); err != nil {
		return err
	}
	adopted := inventory.EntriesOf(addon.Parts{Release: baseline}, r.Namespace)
	if err := r.yield(ctx, adopted, kube.Manager(r.Name)); err != nil {
		return err
	}
	r.inventory.Revision = 1
	return r.until(ctx, func(ctx context.Context, api kube.API) error {
		return errors.Join(r.inventory.Save(ctx, api), r.readHistory(ctx, api))
	})
}

// takeFromHelm ends a release and leaves its objects running.
func (a bundled) takeFromHelm(
	ctx context.Context, inv *inventory.Inventory, namespace string, entries []inventory.Entry,
) error {
	if err := a.yield(ctx, entries, helm.Manager); err != nil {
		return err
	}
	return a.forgetRelease(ctx, inv, namespace)
}

// forgetRelease deletes a release's history, and none of its objects.
func (b bundle) forgetRelease(ctx context.Context, inv *inventory.Inventory, namespace string) error {
	return b.until(ctx, func(ctx context.Context, api kube.API) error {
		history, err := helm.ReadHistory(ctx, api, inv.Name, namespace)
		if err != nil {
			return err
		}
		if err := history.Drop(ctx, api); err != nil {
			return err
		}
		inv.Helm = false
		inv.Revision = 0
		inv.Adopting = false
		inv.Interrupted = false
		inv.ManifestsChanged = false
		return inv.Save(ctx, api)
	})
}

// yield has a former manager give up objects. Its fields would otherwise outlive every later change.
func (b bundle) yield(ctx context.Context, entries []inventory.Entry, manager string) error {
	for _, e := range entries {
		err := b.until(ctx, func(ctx context.Context, api kube.API) error { return api.Yield(ctx, e.Ref(), manager) })
		if err != nil {
			return err
		}
	}
	return nil
}
