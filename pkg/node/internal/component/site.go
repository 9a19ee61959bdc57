package component

import (
	"slices"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// SiteName is that of the component which holds the site's own files and ports.
const SiteName = "site"

// site has the files that can be written at any time. One that a unit reads is that unit's, and waits for its turn.
func site(n desired.Node) List {
	ports := n.Cluster.Firewall.PortsOf(n.Node.Node)
	c := Component{Name: SiteName, Opens: ports, Calls: ports}
	c.Files = sync.OnceValues(func() ([]ledger.File, error) {
		unread := slices.DeleteFunc(n.SiteFiles(), func(f ledger.File) bool {
			return slices.ContainsFunc(f.Restart, func(unit string) bool { return unit != config.Reload })
		})
		copies, err := n.StaticPodFiles()
		return ledger.InGroup(SiteGroup, append(unread, copies...)...), err
	})
	return List{c}
}

// withSiteFiles adds the site's files that a unit reads to the unit's own.
func withSiteFiles(n desired.Node, unit string, own func() ([]ledger.File, error)) func() ([]ledger.File, error) {
	return sync.OnceValues(func() ([]ledger.File, error) {
		read := slices.DeleteFunc(n.SiteFiles(), func(f ledger.File) bool { return !slices.Contains(f.Restart, unit) })
		files, err := own()
		return slices.Concat(ledger.InGroup(SiteGroup, read...), files), err
	})
}
