package inventory

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
)

// Live returns each object's metadata, or nil for one that does not exist.
func Live(ctx context.Context, api kube.API, entries []Entry) ([]*metav1.ObjectMeta, error) {
	live := make([]*metav1.ObjectMeta, len(entries))
	err := parallel.Each(ctx, kube.Connections, entries, func(i int, e Entry) (err error) {
		if live[i], err = api.Metadata(ctx, e.Ref()); err != nil {
			return fmt.Errorf("read %s: %w", e.ID, err)
		}
		return nil
	})
	return live, step.Unknown(err)
}

// Claim lists objects before they are applied, noting those that are the site's own, and saves the inventory.
func (inv *Inventory) Claim(ctx context.Context, api kube.API, entries []Entry) error {
	fresh := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return inv.Find(e.ID) != nil })
	live, err := Live(ctx, api, fresh)
	if err != nil {
		return err
	}
	others, err := All(ctx, api)
	if err != nil {
		return err
	}
	for i, e := range fresh {
		if live[i] == nil {
			continue
		}
		fresh[i].Foreign = !inv.Made(live[i])
		if known := findIn(others, e); known != nil {
			fresh[i].Foreign = known.Foreign
		}
		fresh[i].Inherited = !fresh[i].Foreign
	}
	inv.Add(fresh)
	inv.Add(entries)
	return inv.Save(ctx, api)
}

func findIn(all []*Inventory, e Entry) *Entry {
	for _, inv := range all {
		if known := inv.Find(e.ID); known != nil {
			return known
		}
	}
	return nil
}
