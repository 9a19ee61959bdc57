package apps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Unload removes an application: on a control plane its add-ons from the cluster, and then its
// images and files from the node. name may also be that of an add-on that has left its bundle.
func Unload(ctx context.Context, s *session.Session, name string, opts Options) error {
	b := bundle{Options: opts, s: s, root: s.State.Apps[name], mode: Require}
	if err := checkUnload(s, name, opts); err != nil {
		return err
	}
	var steps []step.Step
	var err error
	known := b.root != "" || slices.Contains(s.State.Unloaded, name)
	switch {
	case s.State.Installed && s.Kit.Node.Has(cluster.ControlPlane) && opts.Part == Whole:
		var inCluster bool
		steps, inCluster, err = b.removalSteps(ctx, name)
		known = known || inCluster
	case s.State.Installed && s.Node().Kubernetes() && len(b.contents().Addons) > 0:
		err = b.until(ctx, b.checkRemoved)
	}
	if err != nil {
		return err
	}
	if !known {
		return unknownApplication(s, name)
	}
	images := s.Bundles.ImageIDs(s.State.Kept())
	if b.root == "" && len(steps) > 0 { // Its load has failed, which leaves its images pinned.
		images = slices.Clone(s.State.Pinned)
	}
	s.State.RemoveApp(name)
	if s.State.Installed && s.Node().Kubernetes() {
		steps = append(steps, freeImagesStep(s, images))
	}
	if err := s.Run.Run(ctx, append(steps, programsStep(s), s.SaveStep("verify"))...); err != nil || s.Run.DryRun {
		return err
	}
	return Tidy(ctx, s)
}

// checkUnload refuses a name that stands for part of something.
func checkUnload(s *session.Session, name string, opts Options) error {
	if s.State.Apps[name] != "" {
		return nil
	}
	unload := "nodeinstall unload"
	if opts.Ordered {
		unload = "nodeinstall cluster unload"
	}
	for _, root := range s.State.InUse() {
		c := s.Bundles.Contents(root)
		hasAddon := slices.ContainsFunc(c.Addons, func(a archive.Addon) bool { return a.Name == name })
		switch {
		case c.Kubernetes != "" && hasAddon:
			return step.Advise(fmt.Errorf("add-on %s is part of the Kubernetes bundle %s", name, c.Name),
				"take it out of bundle.yaml, and run `nodeinstall up` with the new bundle on every node")
		case c.Kubernetes != "" && c.Name == name:
			return step.Advise(fmt.Errorf("bundle %s holds this node's Kubernetes", name), "`nodeinstall reset` removes that")
		case hasAddon:
			return step.Advise(fmt.Errorf("%s is an add-on of bundle %s", name, c.Name),
				"run `%s %s` to remove the whole bundle, or load a version of it without this add-on", unload, c.Name)
		}
	}
	return nil
}

// ErrUnknown starts the refusal of a name that neither the node nor the cluster knows.
var ErrUnknown = errors.New("this node has no application")

func unknownApplication(s *session.Session, name string) error {
	has := "none"
	if len(s.State.Apps) > 0 {
		has = strings.Join(slices.Sorted(maps.Keys(s.State.Apps)), ", ")
	}
	return fmt.Errorf("%w %s; it has %s", ErrUnknown, name, has)
}

// removalSteps also reports whether the cluster knows the name.
func (b bundle) removalSteps(ctx context.Context, name string) (steps []step.Step, known bool, _ error) {
	var r record.Record
	var all []*inventory.Inventory
	err := b.until(ctx, func(ctx context.Context, api kube.API) (err error) {
		r, all, err = installed(ctx, b.s, api)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	for _, a := range b.addons() {
		switch {
		case slices.ContainsFunc(all, func(inv *inventory.Inventory) bool { return inv.Name == a.Name }):
		case slices.Contains([]digest.Digest{"", removing, removed}, r.Addons[a.Name]): // It must not come up later.
			all = append(all, &inventory.Inventory{Name: a.Name, Bundle: name})
		default:
			return nil, false, step.Advise(fmt.Errorf("this node cannot tell which objects add-on %s has", a.Name),
				"load the cluster's version of bundle %s here, then run the same command again", name)
		}
	}
	all = slices.DeleteFunc(all, func(inv *inventory.Inventory) bool {
		return (inv.Core || inv.Bundle != name) && (b.root != "" || inv.Name != name)
	})
	sortForRemoval(all)
	for _, inv := range all {
		if isRemoved(r, inv.Name) && !inv.Helm && len(inv.Current())+len(b.pruner(inv).Leaving()) == 0 {
			continue
		}
		steps = append(steps, b.removalStep(inv))
	}
	return steps, len(all) > 0 || isRemoved(r, name), nil
}

func (b bundle) removalStep(inv *inventory.Inventory) step.Step {
	p := pruning{dropped: []*inventory.Inventory{inv}}
	check := func(ctx context.Context) (changes []step.Change) {
		failures := step.Unless(b.s.WithAPI(func(ctx context.Context, api kube.API) (err error) {
			changes, err = b.describePruning(ctx, api, p)
			return err
		}))(ctx)
		return append(failures, changes...)
	}
	apply := func(ctx context.Context) error { return b.withInventory(ctx, inv.Name, b.removeAddon) }
	return step.Step{Name: "remove add-on " + inv.Name, Phase: "cluster", Check: check, Apply: apply}
}

// checkRemoved keeps a worker from losing images that the application's pods, or its delete hooks, still need.
func (b bundle) checkRemoved(ctx context.Context, api kube.API) error {
	r, err := record.Read(ctx, api)
	if err != nil {
		return err
	}
	for _, a := range b.contents().Addons {
		if r.Addons[a.Name] != "" && !isRemoved(r, a.Name) {
			return step.Fatal(step.Advise(fmt.Errorf("the cluster still has add-on %s, which needs its images", a.Name),
				"run `nodeinstall unload %s` on a control plane first", b.contents().Name))
		}
	}
	return nil
}

// freeImagesStep deletes those of some images that none of the node's bundles has any more.
func freeImagesStep(s *session.Session, ids []string) step.Step {
	needed := s.Bundles.ImageIDs(s.State.Kept())
	ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(needed, id) || len(Unreadable(s)) > 0 })
	return step.Step{
		Name:  "delete images",
		Phase: "images",
		Check: func(context.Context) (changes []step.Change) {
			for _, id := range ids {
				changes = append(changes, step.Change{What: fmt.Sprintf("image %.19s is no longer needed", id)})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			for _, id := range ids {
				if err := s.Host.Runtime.RemoveImage(ctx, id); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
