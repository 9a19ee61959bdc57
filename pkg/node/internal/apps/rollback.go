package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/prune"
)

const afterAFailure = "correct the site's values or the bundle, then run the same command again; " +
	"if it was only slow, give a longer --timeout"

// undo takes back an attempt that failed. earlier are the objects that the add-on had before it.
func (r *release) undo(ctx context.Context, cause error, earlier []inventory.Entry) error {
	what := step.ChangeOf(cause).What
	r.s.Out.Linef("[cluster] add-on %s has failed, and is being undone", r.Name)
	outcome, err := r.goBack(ctx, earlier)
	if err != nil {
		outcome = "undoing it failed too: " + step.ChangeOf(err).What
	}
	advice := afterAFailure
	switch {
	case errors.Is(cause, errForeign):
		advice = "delete them, or set the chart's values so that it does without them, then run the same command again"
	case strings.Contains(what, "current release manifest"): // Helm cannot work from a kind that the cluster has lost.
		advice = "run `nodeinstall unload " + r.contents().Name + " --no-hooks`, which leaves its data, then load it again"
	}
	return step.Advise(fmt.Errorf("%s\n%s", what, outcome), "%s", advice)
}

func (r *release) goBack(ctx context.Context, earlier []inventory.Entry) (outcome string, err error) {
	inv := r.inventory
	if err := r.until(ctx, r.readHistory); err != nil {
		return "", err
	}
	switch fallback := r.history.Fallback(inv.Revision); {
	case fallback > 0 && fallback == r.history.Last().Number && !inv.Interrupted:
		outcome = fmt.Sprintf("the Helm release %s is unchanged", r.Name)
	case fallback > 0:
		outcome = fmt.Sprintf("the Helm release %s was rolled back to revision %d", r.Name, fallback)
		if earlier, err = r.rollBack(ctx, fallback, earlier); err != nil {
			return "", err
		}
	case inv.Revision > 0:
		return "Helm no longer has a revision that came up, so the release was left as it is now", nil
	case inv.Adopting: // Uninstalling would delete the application that was running.
		return "its objects were left as they are now", r.forgetRelease(ctx, inv, r.Namespace)
	default:
		outcome = fmt.Sprintf("the Helm release %s is not installed", r.Name)
		earlier = nil
		if err := r.uninstall(ctx); err != nil {
			return "", err
		}
	}
	// A failed hook stays, with its log, until the add-on comes up or is unloaded.
	hooks := slices.DeleteFunc(inv.Current(), func(e inventory.Entry) bool { return !e.Hook })
	if len(earlier) == 0 && len(hooks) > 0 {
		hooks = append(hooks, inventory.Entry{ID: addon.ID{APIVersion: "v1", Kind: "Namespace", Name: r.Namespace}})
	}
	if inv.ManifestsChanged {
		outcome += "\nits manifests stay as this attempt left them, until it comes up again"
	}
	inv.Narrow(slices.Concat(earlier, hooks))
	pruner := r.pruner(inv)
	pruner.Purge = false // It was meant for what the new version has dropped.
	return outcome, pruner.Departed(ctx, prune.Any)
}

// uninstall runs no delete hooks: they expect an application that works, and may wipe what an earlier one has left.
func (r *release) uninstall(ctx context.Context) error {
	if err := r.watch(ctx, func(ctx context.Context) error { return r.client.Uninstall(ctx, false) }); err != nil {
		return err
	}
	return r.forgetRelease(ctx, r.inventory, r.Namespace)
}

// rollBack returns the add-on's objects once they are ready again.
func (r *release) rollBack(ctx context.Context, revision int, earlier []inventory.Entry) ([]inventory.Entry, error) {
	if err := r.watch(ctx, func(ctx context.Context) error { return r.client.Rollback(ctx, revision) }); err != nil {
		return nil, err
	}
	released, err := r.client.Objects(ctx)
	if err != nil {
		return nil, secrets{r.site}.hide(err)
	}
	entries := inventory.EntriesOf(addon.Parts{Release: slices.DeleteFunc(released, charts.IsTest)}, r.Namespace)
	r.inventory.Add(entries)
	err = r.until(ctx, func(ctx context.Context, api kube.API) error {
		if err := r.readHistory(ctx, api); err != nil {
			return err
		}
		r.inventory.Revision = r.history.Last().Number
		r.inventory.Interrupted = false
		return r.inventory.Save(ctx, api)
	})
	if err != nil {
		return nil, err
	}
	if err := r.restoreManifests(ctx); err != nil {
		return nil, err
	}
	// After a stopped attempt, earlier has that attempt's objects too.
	others := slices.DeleteFunc(earlier, func(e inventory.Entry) bool { return e.Released && !e.HoldsData() })
	return slices.Concat(others, entries), r.awaitRollback(ctx, entries)
}

// restoreManifests applies the manifests of the version that came up last, if they differ and the node still has them.
func (r *release) restoreManifests(ctx context.Context) error {
	running, found := findAddon(r.s, r.record, r.Name)
	if !found || !running.Helm || !r.inventory.ManifestsChanged || running.Objects == r.Objects {
		return nil
	}
	running.mode = r.mode
	older := &release{bundled: running, standing: r.standing}
	if err := older.render(ctx); err != nil { // The site's settings may be for the new version only.
		r.s.Out.Linef("warning: the manifests of add-on %s stay as the failed version has them: %v", r.Name, err)
		return nil
	}
	if err := older.apply(ctx, r.standing, older.parts.After); err != nil {
		return err
	}
	r.inventory.ManifestsChanged = false
	return nil
}

func (r *release) awaitRollback(ctx context.Context, entries []inventory.Entry) error {
	hidden := secrets{r.site}
	probe := func(ctx context.Context, api kube.API) error {
		var errs []error
		for _, e := range entries {
			if e.Is("StatefulSet.apps") {
				errs = append(errs, api.RestartOutdatedPods(ctx, e.Ref()))
			}
		}
		waiting, _ := unsettled(ctx, api, entries)
		return hidden.hide(errors.Join(append(errs, waiting)...))
	}
	return r.s.Run.Until(ctx, step.Wait{
		For: "add-on " + r.Name + " to be back", Probe: r.s.WithAPI(probe),
		Explain: hidden.explain(r.s, podsOf(entries)), Limit: r.releaseLimit(),
	})
}
