package apps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// The states of an add-on.
const (
	Ready    = "ready"
	NotReady = "not ready"
	Unloaded = "unloaded"
	Unknown  = "unknown"
)

// Listed is how one add-on stands in the cluster.
type Listed struct {
	Name, Bundle, Namespace, Version string
	Helm                             bool
	Revision                         int
	State, Why                       string
	// Kept are the objects that have left it, and stay.
	Kept []string
}

// List describes the cluster's add-ons. Only a control plane can read them; another node describes its bundles'.
func List(ctx context.Context, s *session.Session) (listed []Listed, notes []string) {
	var held []Listed
	for _, root := range s.State.InUse() {
		c := s.Bundles.Contents(root)
		for _, a := range c.Addons {
			held = append(held, listedFrom(c, a))
		}
	}
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return merge(nil, held, Unknown, ""), []string{"only a control plane can tell whether an add-on is ready"}
	}
	ctx, cancel := context.WithTimeout(ctx, s.Run.Timeout)
	defer cancel()
	err := s.WithAPI(func(ctx context.Context, api kube.API) error {
		r, all, err := installed(ctx, s, api)
		for _, inv := range all {
			listed = append(listed, describeInstalled(ctx, s, api, r, inv))
		}
		gone := slices.DeleteFunc(slices.Clone(held), func(a Listed) bool { return !isRemoved(r, a.Name) })
		listed = merge(listed, gone, Unloaded, "")
		notes = otherVersions(s, r)
		return err
	})(ctx)
	if err != nil {
		return merge(nil, held, Unknown, step.ChangeOf(err).What), nil
	}
	listed = merge(listed, held, NotReady, "it has not been applied")
	for _, name := range slices.Sorted(maps.Keys(s.Kit.Cluster.Addons)) {
		if !has(listed, name) {
			notes = append(notes, fmt.Sprintf("cluster.yaml has settings for add-on %s, which no bundle has brought", name))
		}
	}
	return listed, notes
}

// otherVersions names the bundles whose add-ons the cluster has in another version, or no longer has.
func otherVersions(s *session.Session, r record.Record) (notes []string) {
	for _, root := range s.State.InUse() {
		b := bundle{s: s, root: root}
		if !slices.ContainsFunc(b.addons(), func(a bundled) bool { return !a.mine(r) }) {
			continue
		}
		next := "load the cluster's version here, or unload this one"
		if b.isCore() {
			next = "run `nodeinstall up` or `nodeinstall upgrade` here with the cluster's bundle"
		}
		notes = append(notes, fmt.Sprintf("this node's version of bundle %s is not the cluster's, "+
			"so `repair` here leaves its add-ons alone; %s", b.contents().Name, next))
	}
	return notes
}

func listedFrom(c *archive.Contents, a archive.Addon) Listed {
	return Listed{Name: a.Name, Bundle: c.Name, Namespace: a.Namespace, Version: a.Version, Helm: a.Helm}
}

func has(listed []Listed, name string) bool {
	return slices.ContainsFunc(listed, func(a Listed) bool { return a.Name == name })
}

// merge adds the add-ons that are not listed yet, in a state.
func merge(listed, more []Listed, state, why string) []Listed {
	for _, a := range more {
		if !has(listed, a.Name) {
			a.State = state
			a.Why = why
			listed = append(listed, a)
		}
	}
	return listed
}

func describeInstalled(
	ctx context.Context, s *session.Session, api kube.API, r record.Record, inv *inventory.Inventory,
) Listed {
	a := Listed{
		Name: inv.Name, Bundle: inv.Bundle, Namespace: inv.Namespace, Version: inv.Version,
		Helm: inv.Helm, Revision: inv.Revision, State: Ready,
	}
	kept := inv.In(inventory.Kept)
	live, _ := inventory.Live(ctx, api, kept) // The next read reports a failure.
	for i, e := range kept {
		if live[i] != nil {
			a.Kept = append(a.Kept, e.String())
		}
	}
	if isRemoved(r, inv.Name) && len(inv.Current()) == 0 {
		a.State = Unloaded
		return a
	}
	if err := whyNotReady(ctx, api, r, inv); err != nil {
		site, _ := siteOf(ctx, s, api, inv.Name) // Without the stored values, it still has the kit's.
		change := step.ChangeOf(err)
		a.State = NotReady
		a.Why = site.Hide(change.What)
		if change.Unknown {
			a.State = Unknown
		}
	}
	return a
}

func whyNotReady(ctx context.Context, api kube.API, r record.Record, inv *inventory.Inventory) error {
	switch r.Addons[inv.Name] {
	case removing:
		return errors.New("its removal is unfinished; run the command that began it again")
	case "", removed:
		return errors.New("its install has failed, or is unfinished")
	}
	if inv.Helm {
		history, err := helm.ReadHistory(ctx, api, inv.Name, inv.Namespace)
		if err != nil {
			return err
		}
		if last := history.Last(); len(history) > 0 && !last.Deployed() {
			return fmt.Errorf("revision %d is %s", last.Number, last.Status)
		}
	}
	if err := checkExist(ctx, api, inv); err != nil {
		return err
	}
	waiting, _ := unsettled(ctx, api, inv.Current())
	return waiting
}
