package apps

import (
	"context"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// findAddon returns the version of an add-on that last came up, if one of the node's bundles has it.
func findAddon(s *session.Session, r record.Record, name string) (bundled, bool) {
	for _, root := range slices.Concat(s.State.InUse(), s.Bundles.Loaded()) {
		for _, a := range (bundle{s: s, root: root}).addons() {
			if a.Name == name && a.cameUp(r) {
				return a, true
			}
		}
	}
	return bundled{}, false
}

// findInventory returns an add-on's, or nil. Release 0.1 stored none, so that of its add-ons comes from their bundles.
func findInventory(
	ctx context.Context, s *session.Session, api kube.API, r record.Record, name string,
) (*inventory.Inventory, error) {
	inv, err := inventory.Read(ctx, api, name)
	if inv != nil || err != nil {
		return inv, err
	}
	a, found := findAddon(s, r, name)
	if !found || a.Helm {
		return nil, nil
	}
	stored, err := a.stored()
	if err != nil {
		return nil, nil //nolint:nilerr // A damaged old bundle must not keep out its successor.
	}
	return &inventory.Inventory{
		Name: name, Namespace: a.Namespace, Bundle: a.contents().Name, Core: a.isCore(), Version: a.Version,
		Position: a.position, Entries: inventory.EntriesOf(addon.Parts{After: stored.Objects}, a.Namespace),
	}, nil
}

// installed returns the cluster's record, and the inventory of every add-on that the cluster has anything of.
func installed(ctx context.Context, s *session.Session, api kube.API) (record.Record, []*inventory.Inventory, error) {
	r, err := record.Read(ctx, api)
	if err != nil {
		return r, nil, err
	}
	all, err := inventory.All(ctx, api)
	if err != nil {
		return r, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Addons)) {
		if isRemoved(r, name) || slices.ContainsFunc(all, func(inv *inventory.Inventory) bool { return inv.Name == name }) {
			continue
		}
		inv, err := findInventory(ctx, s, api, r, name)
		if err != nil {
			return r, nil, err
		}
		if inv != nil {
			all = append(all, inv)
		}
	}
	return r, all, nil
}
