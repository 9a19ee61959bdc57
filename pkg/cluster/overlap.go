package cluster

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// overlapCheck is the preflight check whose waiver also accepts a site server in the cluster's networks.
const overlapCheck = "networks"

// validateSiteServers refuses a server of the site whose address the cluster would take for a pod's or a service's.
func (c *Cluster) validateSiteServers(doc *strictyaml.Document) {
	if slices.Contains(c.Preflight.Waive, overlapCheck) {
		return
	}
	for i, upstream := range c.DNS.Upstreams {
		c.checkOutside(doc, fmt.Sprintf("dns.upstreams[%d]", i), "//"+upstream)
	}
	c.checkOutside(doc, "api.endpoint", "//"+c.API.Endpoint)
	c.checkOutside(doc, "proxy.url", c.Proxy.URL)
	for i, registry := range c.Registries {
		c.checkOutside(doc, fmt.Sprintf("registries[%d].host", i), "//"+registry.Host)
		for j, mirror := range registry.Mirrors {
			c.checkOutside(doc, fmt.Sprintf("registries[%d].mirrors[%d]", i, j), mirror)
		}
	}
}

func (c *Cluster) checkOutside(doc *strictyaml.Document, field, server string) {
	parsed, err := url.Parse(server)
	if err != nil { // The field's own check reports that.
		return
	}
	address, _ := netip.ParseAddr(parsed.Hostname()) // A name is looked up on the node, by preflight.
	for name, text := range map[string]string{"network.pods": c.Network.Pods, "network.services": c.Network.Services} {
		if network, _ := netip.ParsePrefix(text); network.Contains(address) {
			doc.Addf(field, "%s is inside %s (%s), so the nodes could not reach it; choose another %[2]s, "+
				"or add %[4]s to preflight.waive if it runs in this cluster", address, name, network, overlapCheck)
		}
	}
}
