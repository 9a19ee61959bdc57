package apps

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/prune"
)

// guarded lists the objects that Helm must not delete, beyond the kinds that may hold data.
func (r *release) guarded() (ids []addon.ID) {
	for _, e := range r.inventory.Entries {
		if e.Foreign || e.Inherited {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// exposed returns those of a release's objects that pruning would leave, if Helm were not to delete them first.
func (b bundle) exposed(ctx context.Context, pruner prune.Pruner, all []objects.Object) ([]prune.Fate, error) {
	inv := pruner.Inventory
	var leaving []inventory.Entry
	for _, e := range inventory.EntriesOf(addon.Parts{Release: all}, inv.Namespace) {
		if known := inv.Find(e.ID); known != nil {
			e = *known
		}
		if !e.Hook {
			leaving = append(leaving, e)
		}
	}
	var fates []prune.Fate
	err := b.until(ctx, func(ctx context.Context, api kube.API) (err error) {
		fates, err = pruner.Fates(ctx, api, leaving)
		return err
	})
	goes := func(f prune.Fate) bool { return f.Action == prune.Forget || f.Action == prune.Delete }
	return slices.DeleteFunc(fates, goes), err
}

// shield marks the live objects that leave the release and must stay, where its latest revision has not:
// one that owns a volume, has moved to another add-on, or comes from a `helm upgrade` by hand.
func (r *release) shield(ctx context.Context, wanted []inventory.Entry) error {
	if len(r.history) == 0 {
		return nil
	}
	released, err := r.client.Objects(ctx)
	if err != nil {
		return secrets{r.site}.hide(err)
	}
	leaving := slices.DeleteFunc(released, func(o objects.Object) bool {
		id := addon.IDOf(o, r.Namespace)
		return helm.IsKept(o) || slices.ContainsFunc(wanted, func(e inventory.Entry) bool { return e.Released && e.Same(id) })
	})
	pruner := r.pruner(r.inventory)
	pruner.Purge = false // That waits until the new version is up.
	exposed, err := r.exposed(ctx, pruner, leaving)
	if err != nil {
		return err
	}
	var marks []objects.Object
	for _, f := range exposed {
		if r.inventory.Find(f.ID) == nil {
			r.inventory.Add([]inventory.Entry{f.Entry})
		}
		marks = append(marks, keepMark(f.ID))
	}
	return r.apply(ctx, r.standing, marks)
}

func keepMark(id addon.ID) objects.Object {
	mark := &unstructured.Unstructured{}
	mark.SetAPIVersion(id.APIVersion)
	mark.SetKind(id.Kind)
	mark.SetNamespace(id.Namespace)
	mark.SetName(id.Name)
	mark.SetAnnotations(map[string]string{inventory.ResourcePolicy: "keep", inventory.Guarded: "true"})
	return mark
}

// existing is what the cluster already has of a release's objects, from outside the release.
type existing struct {
	// inherited is true if an add-on has made any, and foreign names those that the site has made.
	inherited bool
	foreign   []string
	// spared are the hooks among them that Helm must not delete and make anew.
	spared []addon.ID
}

func (r *release) findExisting(ctx context.Context) (found existing, _ error) {
	entries := r.inventory.Current()
	var live []*metav1.ObjectMeta
	err := r.until(ctx, func(ctx context.Context, api kube.API) (err error) {
		live, err = inventory.Live(ctx, api, entries)
		return err
	})
	if err != nil {
		return found, err
	}
	for i, e := range entries {
		// An install makes passwords. A Secret of a later hook is meant to be renewed.
		isPassword := e.Is("Secret") && r.inventory.Revision == 0
		switch {
		case live[i] == nil || e.Hook && (e.Is("Job.batch", "Pod") || e.IsCRD()):
		case e.Hook && (e.Foreign || e.HoldsData() || isPassword):
			found.spared = append(found.spared, e.ID)
		case e.Released && e.Foreign && !r.inventory.InRelease(live[i]):
			found.foreign = append(found.foreign, e.String())
		case e.Released && !r.inventory.InRelease(live[i]):
			found.inherited = true
		}
	}
	return found, nil
}
