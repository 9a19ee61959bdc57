package cluster

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// nodeBits is the prefix length of each node's share of the pod network.
const nodeBits = 24

// APIAddress returns the first service address, at which pods reach the API.
func (n Network) APIAddress() netip.Addr { return n.serviceAddress(1) }

// DNSAddress returns the tenth service address, at which pods reach CoreDNS.
func (n Network) DNSAddress() netip.Addr { return n.serviceAddress(10) }

func (n Network) serviceAddress(offset int) netip.Addr {
	services, _ := netip.ParsePrefix(n.Services)
	addr := services.Addr()
	for range offset {
		addr = addr.Next()
	}
	return addr
}

func (c *Cluster) validateNetwork(doc *strictyaml.Document) {
	n := &c.Network
	n.Pods, n.Services = cmp.Or(n.Pods, "10.244.0.0/16"), cmp.Or(n.Services, "10.96.0.0/12")
	n.Domain = cmp.Or(strings.TrimSuffix(n.Domain, "."), "cluster.local")
	checkName(doc, "network.domain", &n.Domain, 200)
	strictyaml.OneOf(doc, "network.plugin", "plugin", &n.Plugin, "flannel", "none")
	strictyaml.OneOf(doc, "network.backend", "backend", &n.Backend, "vxlan", "host-gw")

	// The bounds are those of the controller manager and the API server.
	pods := c.checkPrefix(doc, "network.pods", n.Pods, nodeBits-16, nodeBits)
	services := c.checkPrefix(doc, "network.services", n.Services, 12, 28)
	if pods.Overlaps(services) {
		doc.Addf("network.services", "%s overlaps the pod network %s", services, pods)
	}
	if nodes := len(c.With(ControlPlane, Worker)); pods.IsValid() && 1<<(nodeBits-pods.Bits()) < nodes {
		doc.Addf("network.pods", "%s is too small: each node takes a /%d, so it has room for %d of the %d nodes",
			pods, nodeBits, 1<<(nodeBits-pods.Bits()), nodes)
	}

	for i, upstream := range c.DNS.Upstreams {
		addr, err := netip.ParseAddr(upstream)
		if withPort, portErr := netip.ParseAddrPort(upstream); portErr == nil {
			addr, err = withPort.Addr(), nil
		}
		if err != nil || !addr.Is4() || !addr.IsGlobalUnicast() || addr == n.DNSAddress() {
			doc.Addf(fmt.Sprintf("dns.upstreams[%d]", i), "%q is not the IPv4 address of a name server outside the cluster", upstream)
		}
	}
	c.checkAPI(doc)
}

func (c *Cluster) checkPrefix(doc *strictyaml.Document, field, text string, shortest, longest int) netip.Prefix {
	p, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !p.Addr().Is4():
		doc.Addf(field, "%q is not an IPv4 network such as 10.244.0.0/16", text)
	case p != p.Masked():
		doc.Addf(field, "%s is an address inside a network; did you mean %s?", p, p.Masked())
	case p.Bits() < shortest || p.Bits() > longest:
		doc.Addf(field, "%s must be between a /%d and a /%d", p, shortest, longest)
	default:
		for _, node := range c.Nodes {
			if addr, _ := netip.ParseAddr(node.Address); p.Contains(addr) {
				doc.Addf(field, "%s overlaps the nodes' network: it holds %s, the address of %s", p, addr, node.Name)
				break
			}
		}
		return p
	}
	return netip.Prefix{}
}

func (c *Cluster) checkAPI(doc *strictyaml.Document) {
	for i, name := range c.API.Names {
		if addr, err := netip.ParseAddr(name); err == nil && addr.Zone() == "" {
			continue
		}
		rest, wild := strings.CutPrefix(strings.TrimSuffix(name, "."), "*.")
		checkName(doc, fmt.Sprintf("api.names[%d]", i), &rest, 253)
		if wild {
			rest = "*." + rest
		}
		c.API.Names[i] = rest
	}
	if c.API.Endpoint == "" {
		return
	}
	c.API.Endpoint = strings.ToLower(c.API.Endpoint)
	host, port, err := net.SplitHostPort(c.API.Endpoint)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || !hostPattern.MatchString(host) {
		doc.Addf("api.endpoint", "%q is not HOST:PORT", c.API.Endpoint)
	}
}
