package hostprep

import (
	"net/netip"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func route(network, gateway string) host.Route {
	via, _ := netip.ParseAddr(gateway) // An on-link route has none.
	return host.Route{Network: netip.MustParsePrefix(network), Gateway: via}
}

func nodeWith(role cluster.Role, plugin, backend string) desired.Node {
	c := &cluster.Cluster{
		Network: cluster.Network{Pods: "10.244.0.0/16", Plugin: plugin, Backend: backend},
		Nodes: []cluster.Node{
			{Name: "a", Address: "10.0.0.1", Roles: []cluster.Role{role}},
			{Name: "b", Address: "10.0.0.2", Roles: []cluster.Role{cluster.ControlPlane}},
		},
	}
	return desired.Node{Node: config.Node{Cluster: c, Node: c.Nodes[0]}}
}

func TestResetTakesOnlyFlannelsRoutes(t *testing.T) {
	all := []host.Route{
		route("0.0.0.0/0", "10.0.0.254"),
		route("10.244.1.0/24", "10.0.0.2"),   // to a listed node
		route("10.244.2.0/24", "10.0.0.3"),   // to a host that a worker's kit would not list
		route("10.244.3.0/24", "10.0.0.254"), // through the site's router
		route("10.244.4.0/24", ""),
		route("10.244.5.0/24", "10.0.0.2"), // from before the install
		route("10.244.128.0/17", "10.0.0.9"),
		route("10.245.1.0/24", "10.0.0.9"),
	}
	for name, c := range map[string]struct {
		node desired.Node
		want []string
	}{
		"a control plane": {nodeWith(cluster.ControlPlane, "flannel", "host-gw"), []string{"10.244.1.0/24"}},
		"a worker":        {nodeWith(cluster.Worker, "flannel", "host-gw"), []string{"10.244.1.0/24", "10.244.2.0/24"}},
		"an etcd node":    {node: nodeWith(cluster.Etcd, "flannel", "host-gw")},
		"VXLAN":           {node: nodeWith(cluster.Worker, "flannel", "vxlan")},
		"another plugin":  {node: nodeWith(cluster.Worker, "none", "host-gw")},
	} {
		var got []string
		for _, r := range all {
			if isFlannels(c.node, r, all, []string{"10.244.5.0/24"}) {
				got = append(got, r.Network.String())
			}
		}
		expect.Equal(t, name, c.want, got)
	}
}
