package service

import (
	"maps"
	"net/http"
	"slices"

	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func signature(r request) { r.send(r.s.Bundles.Store.Signature(r.digest)) }

func catalog(r request) {
	st := &r.s.State
	if !r.s.Kit.Node.Has(cluster.ControlPlane) || st.ControlPlane == "" {
		r.send(nil)
		return
	}
	c := exchange.Catalog{Installed: st.Installed, Kubernetes: st.ControlPlane, Target: st.Target, Offered: st.Offered}
	for _, name := range slices.Sorted(maps.Keys(st.Apps)) {
		application := exchange.Application{Name: name, Root: st.Apps[name], OnUse: slices.Contains(st.OnUse, name)}
		c.Applications = append(c.Applications, application)
	}
	r.sendJSON(c, nil)
}

func assignments(r request) {
	if !r.s.Kit.Node.Has(cluster.ControlPlane) {
		r.send(nil)
		return
	}
	book, err := record.ReadBook(r.Context(), r.s)
	r.sendJSON(book.For(r.caller.Name, r.caller.IsControlPlane()), err)
}

func handout(r request) {
	data, _ := r.s.Host.Files.ReadFile(session.HandoutFile(r.PathValue("owner"), r.digest))
	r.send(data)
}

func progress(r request) {
	h := r.s.Host
	p := orders.Progress{Refuses: !r.s.Kit.Cluster.AllowsRemoteOperations()}
	switch {
	case h.IsActive(r.Context(), config.Orders):
		p.Activity = session.ReadActivity(h.Files)
	case !h.IsActive(r.Context(), config.Agent):
		p.Line = config.Agent + " is not running; run `nodeinstall repair` there"
	}
	var err error
	p.Outcomes, err = session.ReadOutcomes(h.Files) // Last, so that a node which is not working has said how it ended.
	r.sendJSON(p, err)
}

// inspect runs one `status` at a time, as each hashes all that is installed.
func (v *Service) inspect(r request) {
	select {
	case v.inspecting <- struct{}{}:
		defer func() { <-v.inspecting }()
	case <-r.Context().Done():
		return
	}
	status, err := v.status(r.Context())
	if err != nil {
		r.fail(http.StatusInternalServerError, err)
		return
	}
	r.send(status)
}
