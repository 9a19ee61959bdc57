package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/prune"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Mode says how much an operation cares about a bundle's add-ons.
type Mode int

// The modes.
const (
	// Attempt gives them a short while, and only warns: a broken application must not block the node's own care.
	Attempt Mode = iota
	// Require waits for them, and fails with them.
	Require
	Skip
)

// A release gets longer, since it is rolled back when its time is up.
const (
	attemptLimit        = 30 * time.Second
	releaseAttemptLimit = 2 * time.Minute
)

// Options are what a user may ask of an application's add-ons.
type Options struct {
	// Values, by add-on, take the place of those that an earlier load gave.
	Values map[string]values.Values
	// Purge also deletes what holds data, of the objects that have left.
	Purge bool
	// NoHooks removes a release without its delete hooks.
	NoHooks bool
	// OnUse leaves the images to be pulled on first use.
	OnUse bool
	Part  Part
	// Ordered is true for a `cluster` command.
	Ordered bool
}

// Part is how much of a load or an unload a node does.
type Part int

// The parts. The last two are for a node whose add-ons a control plane changes.
const (
	Whole Part = iota
	// Preparation brings the files and images, and leaves the node on record with the version that it has.
	Preparation
	NodeOnly
)

// bundle is one operation's work on the add-ons of one of the node's bundles.
type bundle struct {
	Options
	s    *session.Session
	root digest.Digest
	mode Mode
}

// bundled is one of a bundle's add-ons.
type bundled struct {
	archive.Addon
	bundle
	position int
	stored   func() (addon.Stored, error)
}

// AddonSteps apply a bundle's add-ons, each once the one before it runs, and then prune what has left them.
func AddonSteps(s *session.Session, root digest.Digest, mode Mode) []step.Step {
	return bundle{s: s, root: root, mode: mode}.steps()
}

func (b bundle) steps() (steps []step.Step) {
	if b.mode == Skip {
		return nil
	}
	for _, a := range b.addons() {
		if a.Helm {
			steps = append(steps, a.releaseStep())
		} else {
			steps = append(steps, a.objectsStep(), a.awaitStep())
		}
	}
	for i := range steps {
		steps[i].Optional = b.mode == Attempt
	}
	if len(steps) > 0 || b.removesAddons() {
		steps = append(steps, b.pruneStep())
	}
	return steps
}

func (b bundle) addons() (all []bundled) {
	for i, described := range b.s.Bundles.Share(b.root).Addons {
		a := bundled{Addon: described, bundle: b, position: i}
		a.stored = sync.OnceValues(a.read)
		all = append(all, a)
	}
	return all
}

func (b bundle) contents() *archive.Contents { return b.s.Bundles.Contents(b.root) }

func (b bundle) isCore() bool { return b.contents().Kubernetes != "" }

// loading reports whether the user has brought this bundle to this operation.
func (b bundle) loading() bool {
	return b.s.Bundles.Source != nil && b.s.Bundles.Source.Digest() == b.root
}

func (b bundle) limit() time.Duration {
	if b.mode == Attempt {
		return attemptLimit
	}
	return 0
}

func (b bundle) pruner(inv *inventory.Inventory) prune.Pruner {
	return prune.Pruner{Session: b.s, Inventory: inv, Purge: b.Purge, Limit: b.limit()}
}

// until tries something with the API until it goes through.
func (b bundle) until(ctx context.Context, do func(context.Context, kube.API) error) error {
	return b.s.UntilAPIWithin(ctx, b.limit(), "the API", do)
}

// isClusters reports whether a Kubernetes bundle is the one that the cluster's objects come from.
func (b bundle) isClusters(r record.Record) bool {
	release := b.s.Bundles.Release(b.root)
	wouldBe := b.s.Run.DryRun && b.loading() && !slices.Contains(r.Superseded, release)
	return r.Release.Digest == release || wouldBe
}

// mine reports whether it is this node's to apply, which it is unless another node has applied another version since.
func (a bundled) mine(r record.Record) bool {
	if a.isCore() {
		return a.isClusters(r)
	}
	return a.loading() || r.Addons[a.Name] == "" || a.cameUp(r)
}

func (a bundled) cameUp(r record.Record) bool { return r.Addons[a.Name] == a.Objects.Digest }

// read takes no context, as it reads one local blob for all of an operation's steps.
func (a bundled) read() (addon.Stored, error) {
	r, err := a.s.Bundles.Open(context.Background(), a.root, a.Objects)
	if err != nil {
		return addon.Stored{}, step.Fatal(err)
	}
	data, err := fetch.ReadAll(r, a.Objects.Size)
	if err != nil {
		return addon.Stored{}, step.Fatal(err)
	}
	return addon.Decode(a.Name, a.Namespace, a.Helm, data)
}

// standing is how an add-on stands in the cluster.
type standing struct {
	record    record.Record
	inventory *inventory.Inventory
	site      addon.Site
	// mine is false if this node must leave the add-on alone.
	mine bool
}

func (a bundled) observe(ctx context.Context, api kube.API) (st standing, err error) {
	if st.record, err = record.Read(ctx, api); err != nil || !a.mine(st.record) {
		return st, step.Unknown(err)
	}
	if st.inventory, err = findInventory(ctx, a.s, api, st.record, a.Name); err != nil {
		return st, err
	}
	st.inventory = cmp.Or(st.inventory, &inventory.Inventory{Name: a.Name, Namespace: a.Namespace})
	if a.s.Kit.Site.Generation < st.inventory.Settings {
		if a.isCore() || !a.loading() || a.cameUp(st.record) && a.Values[a.Name] == nil {
			return st, nil
		}
		return st, step.Fatal(step.Advise(
			fmt.Errorf("this node's kit is older than the one that add-on %s has its site settings from", a.Name),
			"run `nodeinstall repair --kit KITS` here with the current kits, then the same command again"))
	}
	st.mine = true
	st.site, err = a.readSite(ctx, api)
	return st, err
}

// change runs do with the add-on's lock, if the add-on is this node's to apply by then.
func (a bundled) change(ctx context.Context, do func(context.Context, standing) error) error {
	return inventory.WithLock(ctx, a.s, a.Name, a.limit(), func(ctx context.Context) error {
		var st standing
		err := a.until(ctx, func(ctx context.Context, api kube.API) (err error) {
			st, err = a.observe(ctx, api)
			return err
		})
		if err != nil || !st.mine {
			return err
		}
		return do(ctx, st)
	})
}

// checkBundle notices an add-on that comes unchanged from another bundle, which `unload` would otherwise miss.
func (a bundled) checkBundle(inv *inventory.Inventory) error {
	if a.loading() && !a.isCore() && inv.Bundle != "" && (inv.Core || inv.Bundle != a.contents().Name) {
		return fmt.Errorf("add-on %s is on record as part of bundle %s", a.Name, inv.Bundle)
	}
	return nil
}

// claim lists objects as the add-on's, before they are applied.
func (a bundled) claim(ctx context.Context, inv *inventory.Inventory, entries []inventory.Entry) error {
	inv.Namespace = a.Namespace
	inv.Bundle = a.contents().Name
	inv.Core = a.isCore()
	inv.Position = a.position
	return a.until(ctx, func(ctx context.Context, api kube.API) error { return inv.Claim(ctx, api, entries) })
}

// succeed records that the add-on has come up with these objects.
func (a bundled) succeed(ctx context.Context, st standing, entries []inventory.Entry) error {
	inv := st.inventory
	inv.CameUp(entries)
	inv.Version = a.Version
	if _, hasSettings := a.s.Kit.Cluster.Addons[a.Name]; hasSettings || inv.Settings > 0 {
		inv.Settings = a.s.Kit.Site.Generation
	}
	return a.until(ctx, func(ctx context.Context, api kube.API) error {
		if err := a.saveValues(ctx, api); err != nil {
			return err
		}
		if err := inv.Save(ctx, api); err != nil {
			return err
		}
		return mark(ctx, api, a.Name, a.Objects.Digest)
	})
}

// mark records which version of an add-on the cluster has.
func mark(ctx context.Context, api kube.API, name string, version digest.Digest) error {
	return record.Amend(ctx, api, false, func(r *record.Record) error {
		if r.Addons == nil {
			r.Addons = map[string]digest.Digest{}
		}
		r.Addons[name] = version
		return nil
	})
}

// departures says what would become of the objects that are not among these.
func (a bundled) departures(
	ctx context.Context, inv *inventory.Inventory, entries []inventory.Entry,
) (changes []step.Change) {
	failures := step.Unless(a.s.WithAPI(func(ctx context.Context, api kube.API) error {
		fates, err := a.pruner(inv).Fates(ctx, api, inv.Except(inv.WithHooks(entries)))
		changes = describe(a.Name, fates)
		return err
	}))(ctx)
	return append(failures, changes...)
}

func describe(name string, fates []prune.Fate) (changes []step.Change) {
	for _, f := range fates {
		if f.Action != prune.Forget {
			changes = append(changes, step.Change{What: fmt.Sprintf("no longer in add-on %s: %s", name, f)})
		}
	}
	return changes
}
