package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
)

// objectsStep applies an add-on that came as finished objects, and waits for a new version of it.
func (a bundled) objectsStep() step.Step {
	return step.Step{
		Name:  "apply add-on " + a.Name,
		Phase: "cluster",
		Check: a.checkObjects,
		Apply: func(ctx context.Context) error { return a.change(ctx, a.applyObjects) },
	}
}

// awaitStep is for objects that are as they should be, and have not been seen to come up.
func (a bundled) awaitStep() step.Step {
	check := func(ctx context.Context, api kube.API) error {
		st, err := a.observe(ctx, api)
		if err != nil || !st.mine || a.cameUp(st.record) {
			return err
		}
		parts, err := a.patched(ctx, st.site)
		if err != nil {
			return err
		}
		waiting, _ := unsettled(ctx, api, inventory.EntriesOf(parts, a.Namespace))
		if waiting == nil {
			return fmt.Errorf("add-on %s has not been seen to come up", a.Name)
		}
		return a.notUp(secrets{st.site}.hide(waiting))
	}
	return step.Step{
		Name:  step.WaitPrefix + "add-on " + a.Name,
		Phase: "cluster",
		Check: step.Unless(a.s.WithAPI(check)),
		Apply: func(ctx context.Context) error { return a.change(ctx, a.applyObjects) },
	}
}

// patched returns the objects with the site's patches.
func (a bundled) patched(ctx context.Context, site addon.Site) (addon.Parts, error) {
	stored, err := a.stored()
	if err != nil {
		return addon.Parts{}, err
	}
	parts, _, err := stored.ForSite(ctx, addon.Cluster{}, site, a.images())
	return parts, err
}

// applier applies some of the add-on's objects in order.
func (a bundled) applier(st standing, all []objects.Object) (Objects, error) {
	var parsed []kube.Object
	data, err := objects.Encode(all)
	if err == nil {
		parsed, err = kube.ParseList(data, a.Namespace, a.Name)
	}
	// A Job runs once, and may then remove itself.
	parsed = slices.DeleteFunc(parsed, func(o kube.Object) bool { return o.GetKind() == "Job" && a.cameUp(st.record) })
	choose := func(context.Context, record.Record) ([]kube.Object, error) { return parsed, nil }
	return Objects{Choose: choose, Limit: a.limit(), secrets: secrets{st.site}, keepsNewerCRDs: a.Helm}, err
}

// look observes the add-on for a check. It returns no standing if there is nothing more to check.
func (a bundled) look(ctx context.Context) (*standing, []step.Change) {
	var st standing
	failures := step.Unless(a.s.WithAPI(func(ctx context.Context, api kube.API) (err error) {
		st, err = a.observe(ctx, api)
		return err
	}))(ctx)
	if len(failures) > 0 || !st.mine {
		return nil, failures
	}
	return &st, nil
}

func (a bundled) checkObjects(ctx context.Context) []step.Change {
	st, failures := a.look(ctx)
	if st == nil {
		return failures
	}
	parts, err := a.patched(ctx, st.site)
	if err != nil {
		return []step.Change{step.ChangeOf(err)}
	}
	applier, err := a.applier(*st, parts.After)
	if err != nil {
		return []step.Change{step.ChangeOf(err)}
	}
	_, changes := applier.Outdated(ctx, a.s)
	if err := a.checkBundle(st.inventory); err != nil {
		changes = append(changes, step.ChangeOf(err))
	}
	if st.inventory.Helm {
		changes = append(changes, step.Change{What: "the objects of Helm release " + a.Name + " are to be adopted"})
	}
	return append(changes, a.departures(ctx, st.inventory, inventory.EntriesOf(parts, a.Namespace))...)
}

func (a bundled) applyObjects(ctx context.Context, st standing) error {
	parts, err := a.patched(ctx, st.site)
	if err != nil {
		return err
	}
	entries := inventory.EntriesOf(parts, a.Namespace)
	releaseNamespace := st.inventory.Namespace
	if err := a.claim(ctx, st.inventory, entries); err != nil {
		return err
	}
	if err := a.apply(ctx, st, parts.After); err != nil {
		return err
	}
	if st.inventory.Helm {
		if err := a.takeFromHelm(ctx, st.inventory, releaseNamespace, entries); err != nil {
			return err
		}
	}
	if !a.cameUp(st.record) {
		if err := a.await(ctx, st.site, entries, a.limit()); err != nil {
			return err
		}
	}
	return a.succeed(ctx, st, entries)
}

// apply applies objects that are no part of a release. A Job that has failed runs again.
func (a bundled) apply(ctx context.Context, st standing, all []objects.Object) error {
	applier, err := a.applier(st, all)
	if err != nil || len(all) == 0 {
		return err
	}
	err = a.until(ctx, func(ctx context.Context, api kube.API) error {
		for _, id := range addon.IDs(all, a.Namespace) {
			if !id.Is("Job.batch") || a.cameUp(st.record) || !errors.Is(api.Settled(ctx, kube.Ref(id)), kube.ErrFailed) {
				continue
			}
			if err := api.Remove(ctx, kube.Ref(id)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return applier.Apply(ctx, a.s)
}
