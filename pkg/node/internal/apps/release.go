package apps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

// release is one attempt to make a Helm add-on's release what its bundle and the site say.
type release struct {
	bundled
	standing
	history helm.History
	client  *helm.Client
	// parts and crds come from a rendering with no cluster. Helm's own decides what the release has.
	parts addon.Parts
	crds  []objects.Object
}

func (a bundled) releaseStep() step.Step {
	return step.Step{
		Name:  "apply add-on " + a.Name,
		Phase: "cluster",
		Check: a.checkRelease,
		Apply: func(ctx context.Context) error {
			return a.change(ctx, func(ctx context.Context, st standing) error {
				return (&release{bundled: a, standing: st}).converge(ctx)
			})
		},
	}
}

func (a bundled) checkRelease(ctx context.Context) []step.Change {
	st, failures := a.look(ctx)
	if st == nil {
		return failures
	}
	r := &release{bundled: a, standing: *st}
	changes := step.Unless(a.s.WithAPI(r.difference))(ctx)
	if len(changes) == 0 || changes[0].Unknown || !a.s.Run.DryRun || a.s.Bundles.Source == nil {
		return changes
	}
	// A dry run also shows what the values would be refused for, and what would be pruned.
	if err := r.render(ctx); err != nil {
		return append(changes, step.ChangeOf(err))
	}
	return append(changes, a.departures(ctx, st.inventory, inventory.EntriesOf(r.parts, a.Namespace))...)
}

// inputs identifies all that the release is made from, in the length of a label.
func (r *release) inputs() string {
	settings, _ := json.Marshal(r.site) // They were decoded from JSON values.
	return digest.FromString(r.Objects.Digest.String() + string(settings)).Encoded()[:40]
}

func (r *release) readHistory(ctx context.Context, api kube.API) (err error) {
	r.history, err = helm.ReadHistory(ctx, api, r.Name, r.Namespace)
	return err
}

var (
	errMissing = errors.New("is missing")
	errForeign = errors.New("the cluster already has objects of this chart, which no add-on has made")
)

// difference says how the release is not yet what it should be.
func (r *release) difference(ctx context.Context, api kube.API) error {
	if err := r.readHistory(ctx, api); err != nil {
		return err
	}
	switch last := r.history.Last(); {
	case len(r.history) == 0:
		return fmt.Errorf("the Helm release %s is not installed", r.Name)
	case !last.Deployed():
		return fmt.Errorf("revision %d of Helm release %s is %s", last.Number, r.Name, last.Status)
	case r.inventory.Interrupted:
		return fmt.Errorf("a change of Helm release %s was interrupted", r.Name)
	case r.inventory.ManifestsChanged:
		return fmt.Errorf("the manifests of add-on %s are those of an attempt that did not finish", r.Name)
	case last.Inputs != r.inputs():
		return fmt.Errorf("the Helm release %s has another chart, other values or other patches", r.Name)
	case last.Number != r.inventory.Revision || !r.cameUp(r.record):
		return fmt.Errorf("revision %d of Helm release %s has not been seen to come up", last.Number, r.Name)
	}
	return errors.Join(checkExist(ctx, api, r.inventory), r.checkBundle(r.inventory))
}

func checkExist(ctx context.Context, api kube.API, inv *inventory.Inventory) error {
	lasting := slices.DeleteFunc(inv.Current(), func(e inventory.Entry) bool { return !e.Lasts() })
	live, err := inventory.Live(ctx, api, lasting)
	if i := slices.Index(live, nil); err == nil && i >= 0 {
		return fmt.Errorf("%s %w", lasting[i].ID, errMissing)
	}
	return err
}

func (r *release) render(ctx context.Context) error {
	stored, err := r.stored()
	if err != nil {
		return err
	}
	cluster := addon.Cluster{KubeVersion: r.s.Bundles.Contents(r.s.State.ControlPlane).Kubernetes}
	err = r.until(ctx, func(ctx context.Context, api kube.API) error {
		kinds, err := api.Kinds(ctx)
		for _, kind := range kinds {
			cluster.APIVersions = append(cluster.APIVersions, kind.APIVersion, kind.APIVersion+"/"+kind.Kind)
		}
		if len(kinds) > 0 { // Helm too goes on without an API that does not answer.
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	parts, rendering, err := stored.ForSite(ctx, cluster, r.site, r.images())
	r.parts = parts
	r.crds = rendering.CRDs
	return err
}

// converge holds the add-on's lock, so a revision that is pending belongs to a command that was stopped.
func (r *release) converge(ctx context.Context) error {
	var difference error
	err := r.until(ctx, func(ctx context.Context, api kube.API) error {
		if difference = r.difference(ctx, api); difference != nil && step.ChangeOf(difference).Unknown {
			return difference
		}
		return nil
	})
	if err != nil || difference == nil { // Another control plane has done it.
		return err
	}
	if err := r.checkOwner(); err != nil {
		return err
	}
	if err := r.render(ctx); err != nil {
		return fmt.Errorf("nothing was changed, as %w", err)
	}
	if r.client, err = r.openHelm(ctx, r.Name, r.Namespace); err != nil {
		return err
	}
	defer r.client.Close()
	earlier := r.inventory.Current()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if r.strayed() {
		if _, err := r.rollBack(ctx, r.inventory.Revision, earlier); err != nil {
			return err
		}
	}
	last := r.history.Last()
	isWhole := !r.inventory.Interrupted && !errors.Is(difference, errMissing)
	entries, err := r.bringUp(ctx, last.Deployed() && last.Inputs == r.inputs() && isWhole)
	if err != nil && ctx.Err() == nil {
		return r.undo(ctx, err, earlier)
	}
	if err != nil {
		return err
	}
	return r.finish(ctx, entries)
}

// strayed reports whether the wanted version is the one that last came up, and something has changed the release since.
func (r *release) strayed() bool {
	good := r.history.Find(r.inventory.Revision)
	hasChanged := good != r.history.Last() || r.inventory.Interrupted
	return r.cameUp(r.record) && good.Inputs == r.inputs() && hasChanged
}

func (r *release) checkOwner() error {
	switch {
	case len(r.history) > 0 && !r.inventory.Helm && r.history.Last().Inputs == "":
		return step.Advise(fmt.Errorf("namespace %s has a Helm release %s that kubeferry did not make", r.Namespace, r.Name),
			"give the add-on another name, or uninstall that release")
	case r.inventory.Helm && r.inventory.Namespace != r.Namespace:
		return step.Advise(
			fmt.Errorf("the Helm release %s cannot move from namespace %s to %s", r.Name, r.inventory.Namespace, r.Namespace),
			"give the add-on its old namespace, or unload it first; its volumes stay in the old one")
	}
	return nil
}

// prepare does all that comes before the chart: the inventory, the namespace, the CRDs and any adoption.
func (r *release) prepare(ctx context.Context) error {
	inv := r.inventory
	entries := inventory.EntriesOf(r.parts, r.Namespace)
	if !inv.Helm {
		inv.Helm = true
		inv.Revision = r.history.Last().Number // Its inventory may have been lost.
		inv.Adopting = slices.ContainsFunc(entries, func(e inventory.Entry) bool {
			known := inv.Find(e.ID)
			return e.Released && known != nil && known.State == ""
		})
	}
	if err := r.claim(ctx, inv, entries); err != nil {
		return err
	}
	if err := r.dropUnfinished(ctx); err != nil {
		return err
	}
	if len(r.history) == 0 { // Its revisions count from 1 again.
		inv.Revision = 0
	}
	if err := r.shield(ctx, entries); err != nil || r.strayed() { // A rollback leaves updated CRDs as they are.
		return err
	}
	if err := r.apply(ctx, r.standing, r.parts.Before); err != nil {
		return err
	}
	before := inventory.EntriesOf(addon.Parts{Before: r.parts.Before}, r.Namespace)
	if err := r.await(ctx, r.site, before, r.limit()); err != nil {
		return err
	}
	if inv.Adopting && inv.Revision == 0 {
		return r.adopt(ctx)
	}
	return nil
}

// dropUnfinished lets Helm begin a stopped revision again, with its hooks. It keeps what the release has generated.
func (r *release) dropUnfinished(ctx context.Context) error {
	if len(r.history.Unfinished()) == 0 {
		return nil
	}
	r.inventory.Interrupted = true
	return r.until(ctx, func(ctx context.Context, api kube.API) error {
		if err := r.inventory.Save(ctx, api); err != nil {
			return err
		}
		if err := r.history.Unfinished().Drop(ctx, api); err != nil {
			return err
		}
		return r.readHistory(ctx, api)
	})
}

// bringUp returns the add-on's objects once they are ready.
func (r *release) bringUp(ctx context.Context, isApplied bool) ([]inventory.Entry, error) {
	if !isApplied {
		if err := r.upgrade(ctx); err != nil {
			return nil, err
		}
	}
	released, err := r.client.Objects(ctx)
	if err != nil {
		return nil, secrets{r.site}.hide(err)
	}
	r.parts.Release = slices.DeleteFunc(released, charts.IsTest)
	entries := inventory.EntriesOf(r.parts, r.Namespace)
	r.inventory.Add(entries)
	if err := r.until(ctx, r.inventory.Save); err != nil {
		return nil, err
	}
	// The manifests may need the release's webhooks.
	ofRelease := inventory.EntriesOf(addon.Parts{Release: r.parts.Release}, r.Namespace)
	if err := r.await(ctx, r.site, ofRelease, r.releaseLimit()); err != nil {
		return nil, err
	}
	r.inventory.ManifestsChanged = len(r.parts.After) > 0
	if err := r.until(ctx, r.inventory.Save); err != nil {
		return nil, err
	}
	if err := r.apply(ctx, r.standing, r.parts.After); err != nil {
		return nil, err
	}
	after := inventory.EntriesOf(addon.Parts{After: r.parts.After}, r.Namespace)
	return entries, r.await(ctx, r.site, after, r.releaseLimit())
}

func (r *release) upgrade(ctx context.Context) error {
	stored, err := r.stored()
	if err != nil {
		return err
	}
	var ofBundle values.Values
	if err := json.Unmarshal(stored.Helm.Values, &ofBundle); err != nil {
		return err
	}
	found, err := r.findExisting(ctx)
	if err != nil {
		return err
	}
	if len(found.foreign) > 0 && !r.inventory.Adopting {
		return fmt.Errorf("%w: %s", errForeign, r.site.Hide(strings.Join(found.foreign, ", ")))
	}
	upgrade := helm.Upgrade{
		Chart:  stored.Helm.Chart,
		Values: values.Merge(ofBundle, r.site.Values),
		Inputs: r.inputs(),
		Adopt:  r.inventory.Adopting || found.inherited,
		Finishing: helm.Finishing{
			Addon: stored, CRDs: r.crds, Site: r.site, Bundled: r.images(), Guarded: r.guarded(), Spared: found.spared,
		},
	}
	return r.watch(ctx, func(ctx context.Context) error { return r.client.Upgrade(ctx, upgrade) })
}

func (r *release) finish(ctx context.Context, entries []inventory.Entry) error {
	released := slices.DeleteFunc(slices.Clone(entries), func(e inventory.Entry) bool { return !e.Released })
	if err := r.yield(ctx, released, kube.Manager(r.Name)); err != nil {
		return err
	}
	if err := r.until(ctx, r.readHistory); err != nil {
		return err
	}
	r.inventory.Revision = r.history.Last().Number
	r.inventory.Adopting = false
	r.inventory.Interrupted = false
	r.inventory.ManifestsChanged = false
	return r.succeed(ctx, r.standing, entries)
}
