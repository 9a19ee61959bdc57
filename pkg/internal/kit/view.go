package kit

import (
	"slices"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// viewOf returns as much of a cluster as one node may know. A control plane knows all, to rebuild the site from.
func viewOf(c *cluster.Cluster, servers []cluster.Node, n cluster.Node) *cluster.Cluster {
	view := *c
	if !n.Has(cluster.ControlPlane, cluster.Worker) {
		view = *c.WithoutLogins()
	}
	view.Certificates.Authorities = cluster.Authorities{}
	if n.Has(cluster.ControlPlane) {
		return &view
	}
	view.Addons = nil
	view.Files = c.FilesOf(n)
	view.API = c.API.WithoutFiles()
	view.Nodes = cluster.WithoutSettings(servers)
	if i := slices.IndexFunc(servers, func(server cluster.Node) bool { return server.Name == n.Name }); i >= 0 {
		view.Nodes[i] = n
	} else {
		view.Nodes = append(view.Nodes, n)
	}
	return &view
}
