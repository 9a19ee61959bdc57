package preflight

import (
	"net/netip"
	"slices"
	"strings"
)

// Range is one of the cluster's own networks.
type Range struct {
	// Field is where cluster.yaml sets it.
	Field   string
	Network netip.Prefix
}

// Destination is something that the host reaches, and must still reach as a node.
type Destination struct {
	// What names it with its address, as in "the name server 10.0.0.53".
	What    string
	Network netip.Prefix
	// Routed is true if it is behind a gateway.
	Routed bool
}

// collides passes over a route that is wider than the range. Like a default route, it promises no server there.
func (d Destination) collides(r Range) bool {
	return d.Network.Overlaps(r.Network) && (!d.Routed || d.Network.Bits() >= r.Network.Bits())
}

func networks(n Needs, f Facts) []Finding {
	var findings []Finding
	for _, r := range n.Ranges {
		fix := "set another " + r.Field + " in cluster.yaml, and make a new site folder with `nodeinstall site create`"
		for _, d := range f.Destinations {
			findings = append(findings,
				when(d.collides(r), n.overlapSeverity(r), fix, "%s overlaps %s (%s)", d.What, r.Field, r.Network)...)
		}
	}
	return findings
}

// overlapSeverity is mild for an add-on's pod network, whose links and routes outlast a reset.
func (n Needs) overlapSeverity(r Range) string {
	if r.Field == "network.pods" && !n.Flannel {
		return Warning
	}
	return Error
}

func endpoint(_ Needs, f Facts) []Finding {
	return when(f.UnresolvedEndpoint != "", Error, "add the name to the site's DNS, or to /etc/hosts on every node",
		"this host cannot resolve %s, the name in api.endpoint", f.UnresolvedEndpoint)
}

// FirewallCheck names the check of the host's packet rules.
const FirewallCheck = "firewall"

// UFW words the site's rules that refuse traffic which the node needs.
func UFW(closing []string) (findings []Finding) {
	for _, rule := range closing {
		action, isRoute := strings.CutPrefix(rule, "route ")
		remove := "ufw delete " + action
		if isRoute {
			remove = "ufw route delete " + action
		}
		fix := "run `" + remove + "`, or waive the check firewall if other rules let the cluster's traffic through"
		findings = append(findings, when(true, Error, fix, "the ufw rule `%s` stops traffic that this node needs", rule)...)
	}
	return findings
}

func forwarding(n Needs, f Facts) []Finding {
	i := slices.IndexFunc(n.Ranges, func(r Range) bool { return r.Field == "network.pods" })
	if i < 0 {
		return nil
	}
	fix := "put rules before it that accept packets from and to " + n.Ranges[i].Network.String() +
		", also in the file that loads the rules at boot"
	return when(len(f.ForwardObstacles) > 0, Error, fix,
		"the pods' traffic would be stopped by %s", list(f.ForwardObstacles))
}

func cni(n Needs, f Facts) []Finding {
	severity := Warning // It may be the add-on's own, from before a reset.
	if n.Flannel {
		severity = Error
	}
	return when(len(f.OtherPodNetworks) > 0, severity, "move it out of that folder",
		"containerd would give pods their addresses from %s", list(f.OtherPodNetworks))
}
