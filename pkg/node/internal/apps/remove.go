package apps

import (
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/helm"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/prune"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
)

// In the cluster's record, these stand where a removed add-on's digest was. A node that still has
// its bundle takes them for a later version, and does not bring it back, even with release 0.1's installer.
var (
	removing = digest.FromString("removing")
	removed  = digest.FromString("removed")
)

func isRemoved(r record.Record, name string) bool { return r.Addons[name] == removed }

// withInventory runs do with an add-on's lock, and its inventory as it is by then.
func (b bundle) withInventory(
	ctx context.Context, name string, do func(context.Context, *inventory.Inventory) error,
) error {
	return inventory.WithLock(ctx, b.s, name, b.limit(), func(ctx context.Context) error {
		var inv *inventory.Inventory
		err := b.until(ctx, func(ctx context.Context, api kube.API) error {
			r, err := record.Read(ctx, api)
			if err == nil {
				inv, err = findInventory(ctx, b.s, api, r, name)
			}
			return err
		})
		if err != nil {
			return err
		}
		if inv == nil {
			inv = &inventory.Inventory{Name: name}
		}
		return do(ctx, inv)
	})
}

// removeAddon marks an add-on first, so that nothing brings it back if this is stopped.
func (b bundle) removeAddon(ctx context.Context, inv *inventory.Inventory) error {
	pruner := b.pruner(inv)
	inv.Narrow(nil)
	err := b.until(ctx, func(ctx context.Context, api kube.API) error {
		if err := inv.Save(ctx, api); err != nil {
			return err
		}
		return mark(ctx, api, inv.Name, removing)
	})
	if err != nil {
		return err
	}
	if inv.Helm {
		if err := b.removeRelease(ctx, pruner); err != nil {
			return err
		}
	}
	if err := pruner.Departed(ctx, prune.Any); err != nil {
		return err
	}
	return b.until(ctx, func(ctx context.Context, api kube.API) error {
		if err := b.removeValues(ctx, api, inv); err != nil {
			return err
		}
		return mark(ctx, api, inv.Name, removed)
	})
}

func (b bundle) removeRelease(ctx context.Context, pruner prune.Pruner) error {
	inv := pruner.Inventory
	// The custom resources that follow a release need its operator to go.
	followsRelease := func(e inventory.Entry) bool { return e.IsCustom() && !e.Released && !e.Hook }
	if err := pruner.Departed(ctx, followsRelease); err != nil {
		return err
	}
	if b.NoHooks { // Pruning does the rest, even where Helm no longer could.
		return b.forgetRelease(ctx, inv, inv.Namespace)
	}
	client, err := b.openHelm(ctx, inv.Name, inv.Namespace)
	if errors.Is(err, helm.ErrMissing) {
		b.s.Out.Linef("note: %v, so add-on %s is removed without its delete hooks", err, inv.Name)
		return b.forgetRelease(ctx, inv, inv.Namespace)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	if err := b.uninstallSafely(ctx, client, pruner); err != nil {
		again := "the same command again"
		if b.isCore() { // `up` and `upgrade` only warn of this, and go on.
			again = "`nodeinstall unload " + inv.Name + "`"
		}
		return step.Advise(err, "fix that and run %s; with --no-hooks, it does without the delete hooks", again)
	}
	return b.forgetRelease(ctx, inv, inv.Namespace)
}

// uninstallSafely runs `helm uninstall`, unless that would delete something that is to stay.
func (b bundle) uninstallSafely(ctx context.Context, client *helm.Client, pruner prune.Pruner) error {
	inv := pruner.Inventory
	var site addon.Site
	var history helm.History
	err := b.until(ctx, func(ctx context.Context, api kube.API) (err error) {
		if site, err = siteOf(ctx, b.s, api, inv.Name); err == nil {
			history, err = helm.ReadHistory(ctx, api, inv.Name, inv.Namespace)
		}
		return err
	})
	if err != nil || len(history) == 0 {
		return err
	}
	released, err := client.Objects(ctx)
	if err != nil {
		return secrets{site}.hide(err)
	}
	exposed, err := b.exposed(ctx, pruner, slices.DeleteFunc(released, helm.IsKept))
	if err != nil {
		return err
	}
	if len(exposed) > 0 {
		b.s.Out.Linef("note: add-on %s is removed without Helm and its delete hooks, as Helm would delete %s",
			inv.Name, exposed[0].ID)
		return nil
	}
	uninstall := func(ctx context.Context) error { return client.Uninstall(ctx, true) }
	return b.watchHelm(ctx, inv.Name, inv.Namespace, secrets{site}, uninstall)
}
