package hostprep

import (
	"context"
	"net/netip"
	"path"
	"regexp"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// With systemd-resolved, the first file names only its stub.
var resolverFiles = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}

var nameServerLine = regexp.MustCompile(`(?m)^nameserver\s+(\S+)`)

func ranges(n desired.Node) []preflight.Range {
	if !n.Kubernetes() {
		return nil
	}
	pods, _ := netip.ParsePrefix(n.Cluster.Network.Pods) // The kit's reader has checked both.
	services, _ := netip.ParsePrefix(n.Cluster.Network.Services)
	return []preflight.Range{{Field: "network.pods", Network: pods}, {Field: "network.services", Network: services}}
}

// findNetworkFacts looks at a host that is not yet a node, so that all it finds is the site's.
func findNetworkFacts(ctx context.Context, h host.Host, n desired.Node, f *preflight.Facts) {
	routed := routedNetworks(h)
	f.Destinations = slices.Concat(routed, loneAddresses(h, routed), nameServers(h, n))
	if name := config.EndpointName(n.Cluster); name != "" && !isNodeName(n, name) {
		addresses, _ := h.Network.Lookup(ctx, name)
		if len(addresses) == 0 {
			f.UnresolvedEndpoint = name
		}
		for _, address := range addresses {
			f.Destinations = append(f.Destinations, server("the API's endpoint "+name+" at", address))
		}
	}
	f.OtherPodNetworks = cniFiles(h)
	f.ForwardObstacles = ForwardObstacles(ctx, h, n)
}

// isNodeName reports whether the install will put a name in /etc/hosts.
func isNodeName(n desired.Node, name string) bool {
	return slices.ContainsFunc(n.Cluster.Nodes, func(other cluster.Node) bool { return other.Name == name })
}

func server(what string, address netip.Addr) preflight.Destination {
	return preflight.Destination{What: what + " " + address.String(), Network: netip.PrefixFrom(address, address.BitLen())}
}

// routedNetworks includes each interface's own network, as the kernel has a route for it.
func routedNetworks(h host.Host) (found []preflight.Destination) {
	routes, _ := h.Network.Routes() // The step that adds the service route reports a failure.
	for _, r := range routes {
		found = append(found, destinationOf(h, r))
	}
	policyRoutes, _ := h.Network.PolicyRoutes()
	for _, r := range policyRoutes {
		d := destinationOf(h, r)
		d.What += " (see `ip route show table all`)"
		found = append(found, d)
	}
	return found
}

func destinationOf(h host.Host, r host.Route) preflight.Destination {
	d := preflight.Destination{Network: r.Network, Routed: r.Gateway.IsValid() || !r.Source.IsValid()}
	switch {
	case r.Discards:
		d.What = "the route that discards " + r.Network.String()
	case r.Gateway.IsValid():
		d.What = "the route to " + r.Network.String() + " via " + r.Gateway.String()
	default:
		d.What = "the network " + r.Network.String() + " on " + h.Network.LinkName(r.Link)
	}
	return d
}

// loneAddresses are the host's own that have no network around them, such as a /32.
func loneAddresses(h host.Host, routed []preflight.Destination) (found []preflight.Destination) {
	addresses, _ := h.Network.Addresses() // The check of the kit's address reports a failure.
	for _, a := range addresses {
		if !slices.ContainsFunc(routed, func(d preflight.Destination) bool { return !d.Routed && d.Network.Contains(a.IP) }) {
			found = append(found, server(h.Network.LinkName(a.Link)+"'s address", a.IP))
		}
	}
	return found
}

func nameServers(h host.Host, n desired.Node) (found []preflight.Destination) {
	for _, file := range resolverFiles {
		for _, line := range nameServerLine.FindAllStringSubmatch(h.Text(file), -1) {
			address, err := netip.ParseAddr(line[1])
			if err != nil || address == n.Cluster.Network.DNSAddress() {
				continue
			}
			if d := server("the name server", address); !slices.Contains(found, d) {
				found = append(found, d)
			}
		}
	}
	return found
}

// cniFiles lists what containerd would read. Even a file that sorts after flannel's is used until that is written.
func cniFiles(h host.Host) (files []string) {
	dir := path.Dir(config.CNIFile().Path)
	names, _ := h.Files.ReadDir(dir)
	for _, name := range names {
		if slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

// ForwardObstacles lists the site's firewall rules that stop the traffic of flannel's pods.
func ForwardObstacles(ctx context.Context, h host.Host, n desired.Node) []string {
	if !component.HasFlannel(n) || h.IsActive(ctx, firewalld) {
		return nil
	}
	traffic := firewall.Forwarding{Pods: n.Cluster.Network.Pods, OwnTable: n.Cluster.KubeProxy.Mode == "nftables"}
	return traffic.Obstacles(ctx, h.Commands)
}
