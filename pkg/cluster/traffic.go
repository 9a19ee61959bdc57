package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Firewall adds to what nodes open in a firewall that is on.
type Firewall struct {
	Ports []Port `json:"ports,omitempty"`
}

// Port is one that an application or an add-on network needs.
type Port struct {
	// Port is such as 179/tcp or 7000-7010/udp.
	Port string `json:"port"`
	// Roles choose the nodes that open it. With none, all do.
	Roles []Role `json:"roles,omitempty"`
}

// PortsOf returns the ports that a node opens.
func (f Firewall) PortsOf(n Node) []string {
	var ports []string
	for _, p := range f.Ports {
		if len(p.Roles) == 0 || n.Has(p.Roles...) {
			ports = append(ports, p.Port)
		}
	}
	return ports
}

// Metrics configures the Prometheus metrics of each node.
type Metrics struct {
	// Port serves them over plain HTTP. Without it, none are served.
	Port int `json:"port,omitempty"`
}

// Networks are IPv4 networks, such as 169.254.169.254/32.
type Networks []string

// Prefixes returns parsed networks. n may be nil.
func (n *Networks) Prefixes() []netip.Prefix {
	if n == nil {
		return nil
	}
	prefixes := make([]netip.Prefix, len(*n))
	for i, text := range *n {
		prefixes[i], _ = netip.ParsePrefix(text)
	}
	return prefixes
}

// maxDenied keeps all of a node's rules within one change of its packet filter.
const maxDenied = 100

func (c *Cluster) validateTraffic(doc *strictyaml.Document) {
	for i := range c.Firewall.Ports {
		c.Firewall.Ports[i].validate(doc, fmt.Sprintf("firewall.ports[%d]", i))
	}
	c.checkFreePort(doc, "api.healthPort", c.API.HealthPort)
	c.checkFreePort(doc, "metrics.port", c.Metrics.Port)
	if c.Metrics.Port != 0 && c.Metrics.Port == c.API.HealthPort {
		doc.Addf("metrics.port", "%d is api.healthPort too", c.Metrics.Port)
	}
	if c.Network.DenyEgress == nil {
		return
	}
	denied := *c.Network.DenyEgress
	if len(denied) > maxDenied {
		doc.Addf("network.denyEgress", "has %d networks, and the limit is %d", len(denied), maxDenied)
		return
	}
	for i := range denied {
		c.checkDenied(doc, fmt.Sprintf("network.denyEgress[%d]", i), &denied[i])
	}
}

func (p *Port) validate(doc *strictyaml.Document, field string) {
	p.Port = strings.ToLower(strings.TrimSpace(p.Port))
	numbers, protocol, _ := strings.Cut(p.Port, "/")
	first, last, isRange := strings.Cut(numbers, "-")
	valid := portNumber(first) > 0 && (!isRange || portNumber(last) > portNumber(first))
	if !valid || protocol != "tcp" && protocol != "udp" {
		doc.Addf(field+".port", "%q is not a port such as 179/tcp, or a range such as 7000-7010/udp", p.Port)
	}
	if slices.Contains(p.Roles, "") {
		doc.Addf(field+".roles", "has an empty entry")
	}
	for i := range p.Roles {
		strictyaml.OneOf(doc, fmt.Sprintf("%s.roles[%d]", field, i), "role", &p.Roles[i], Roles()...)
	}
}

// portNumber is zero for text that is not a port as a firewall would print it.
func portNumber(text string) uint64 {
	number, _ := strconv.ParseUint(text, 10, 16)
	if strconv.FormatUint(number, 10) != text {
		return 0
	}
	return number
}

// NodePorts returns the first and the last port that a service of the type NodePort may get.
func (c *Cluster) NodePorts() (first, last int) {
	own, err := utilnet.ParsePortRange(c.API.ExtraArgs["service-node-port-range"])
	if err != nil || own.Size == 0 { // The check of the API server's flags reports a bad one.
		return 30000, 32767
	}
	return own.Base, own.Base + own.Size - 1
}

// takenPorts are the ranges that Kubernetes, etcd and kubeferry listen on.
func (c *Cluster) takenPorts() [][2]int {
	first, last := c.NodePorts()
	return [][2]int{{2379, 2384}, {6443, 6446}, {10243, 10259}, {first, last}}
}

func (c *Cluster) checkFreePort(doc *strictyaml.Document, field string, port int) {
	if port < 0 || port > 65535 {
		doc.Addf(field, "%d is not a port between 1 and 65535", port)
	}
	for _, taken := range c.takenPorts() {
		if port >= taken[0] && port <= taken[1] {
			doc.Addf(field, "the cluster uses the ports %d to %d itself; choose another than %d", taken[0], taken[1], port)
		}
	}
}

func (c *Cluster) checkDenied(doc *strictyaml.Document, field string, text *string) {
	if !strings.Contains(*text, "/") {
		*text += "/32"
	}
	network, err := netip.ParsePrefix(*text)
	switch {
	case err != nil || !network.Addr().Is4():
		doc.Addf(field, "%q is not an IPv4 network such as 169.254.169.254/32", *text)
		return
	case network != network.Masked():
		doc.Addf(field, "%s is an address inside a network; did you mean %s?", network, network.Masked())
	}
	for _, text := range []string{c.Network.Pods, c.Network.Services} {
		if own, _ := netip.ParsePrefix(text); own.Contains(network.Addr()) && own.Bits() <= network.Bits() {
			doc.Addf(field, "%s is inside the cluster's own network %s, which stays open; use a NetworkPolicy", network, own)
		}
	}
	for _, upstream := range c.DNS.Upstreams {
		host, _, _ := strings.Cut(upstream, ":")
		if address, _ := netip.ParseAddr(host); network.Contains(address) {
			doc.Addf(field, "%s holds the name server %s, which CoreDNS must reach", network, address)
		}
	}
}
