package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

// An operator gets this long to report on a new custom resource, before the resource counts as needing no report.
const statusGrace = 10 * time.Second

// await waits for some of the add-on's objects to be ready.
func (a bundled) await(ctx context.Context, site addon.Site, entries []inventory.Entry, limit time.Duration) error {
	var silentSince time.Time
	probe := func(ctx context.Context, api kube.API) error {
		waiting, silent := unsettled(ctx, api, entries)
		if waiting != nil {
			silentSince = time.Time{}
			return a.notUp(secrets{site}.hide(fatalIfFailed(waiting)))
		}
		if silentSince = cmp.Or(silentSince, time.Now()); time.Since(silentSince) < statusGrace {
			return silent
		}
		return nil
	}
	return a.s.Run.Until(ctx, step.Wait{
		For:     "add-on " + a.Name,
		Probe:   a.s.WithAPI(probe),
		Explain: secrets{site}.explain(a.s, podsOf(entries)),
		Limit:   limit,
	})
}

// podsOf picks the pods in the namespaces of an add-on's objects.
func podsOf(entries []inventory.Entry) kube.PodFilter {
	var namespaces []string
	for _, e := range entries {
		namespaces = append(namespaces, e.Namespace)
	}
	return kube.InNamespaces(namespaces...)
}

func (a bundled) notUp(why error) error {
	return step.Advise(fmt.Errorf("add-on %s has not come up: %w", a.Name, why),
		"see why with `kubectl get pods -A`; fix that, or give the nodes a corrected bundle %s", a.contents().Name)
}

// unsettled says what some objects have yet to do and, apart from that, which have no status.
func unsettled(ctx context.Context, api kube.API, entries []inventory.Entry) (waiting, silent error) {
	for _, e := range entries {
		if e.Hook {
			continue
		}
		if err := api.Settled(ctx, e.Ref()); errors.Is(err, kube.ErrNoStatus) {
			silent = errors.Join(silent, err)
		} else {
			waiting = errors.Join(waiting, err)
		}
	}
	return waiting, silent
}
