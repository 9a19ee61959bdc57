package bundler

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

// departedObjects lists the objects that the older bundle's add-ons have, and none of the newer one's.
func departedObjects(ctx context.Context, older, newer *archive.Bundle) (changes []lock.Change, _ error) {
	var current []addon.ID
	for _, a := range changedAddons(newer, older) {
		ids, err := objectIDs(ctx, newer, a)
		if err != nil {
			return nil, err
		}
		current = append(current, ids...)
	}
	for _, a := range changedAddons(older, newer) {
		if leavesToBase(newer, a.Name) { // Its new objects are not known.
			continue
		}
		ids, err := objectIDs(ctx, older, a)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if slices.ContainsFunc(current, id.Same) {
				continue
			}
			changes = append(changes, lock.Change{
				Kind: "object", Name: fmt.Sprintf("%s of add-on %s", id, a.Name),
				Old: &lock.Pin{Version: a.Version, Digest: a.Objects.Digest.String()}, Effect: effect(id),
			})
		}
	}
	return changes, nil
}

func effect(id addon.ID) string {
	switch {
	case id.IsNamespace():
		return "the update deletes it if it is empty"
	case id.Is("Secret"):
		return "the update deletes it, unless volumes stay that may need it"
	case id.HoldsData():
		return "it stays in the cluster until it is purged"
	}
	return "the update deletes it"
}

func changedAddons(b, other *archive.Bundle) []archive.Addon {
	return slices.DeleteFunc(slices.Clone(b.Contents.Addons), func(a archive.Addon) bool {
		return slices.Contains(other.Contents.Addons, a)
	})
}

func leavesToBase(delta *archive.Bundle, name string) bool {
	return slices.ContainsFunc(delta.Contents.Addons, func(a archive.Addon) bool {
		return a.Name == name && !delta.Carries(a.Objects)
	})
}

// objectIDs returns nothing for an add-on that a delta leaves to its base.
func objectIDs(ctx context.Context, b *archive.Bundle, a archive.Addon) ([]addon.ID, error) {
	if !b.Carries(a.Objects) {
		return nil, nil
	}
	r, err := b.Open(ctx, a.Objects)
	if err != nil {
		return nil, err
	}
	data, err := fetch.ReadAll(r, a.Objects.Size)
	if err != nil {
		return nil, err
	}
	stored, err := addon.Decode(a.Name, a.Namespace, a.Helm, data)
	if err != nil {
		return nil, err
	}
	return stored.IDs(), nil
}
