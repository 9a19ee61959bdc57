package rollout

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// withdrawn lists the site's files that a component's unit reads, and that the node's kit no longer
// has. They must go before its restart: one of them may be what keeps it from starting.
func withdrawn(s *session.Session, n desired.Node, c component.Component) []string {
	return slices.DeleteFunc(s.Ledger.ReadBy(component.SiteGroup, c.Unit), func(path string) bool {
		return slices.ContainsFunc(n.SiteFiles(), func(f ledger.File) bool { return f.Path == path })
	})
}
