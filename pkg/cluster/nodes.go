package cluster

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

const (
	dnsLabel  = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
	dnsName   = dnsLabel + `(\.` + dnsLabel + `)*`
	labelPart = `[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?`
	labelName = `(` + dnsName + `/)?` + labelPart
)

var (
	hostPattern  = regexp.MustCompile(`^` + dnsName + `$`)
	keyPattern   = regexp.MustCompile(`^` + labelName + `$`)
	valuePattern = regexp.MustCompile(`^(` + labelPart + `)?$`)
	taintPattern = regexp.MustCompile(`^` + labelName + `(=(` + labelPart + `)?)?:(NoSchedule|PreferNoSchedule|NoExecute)$`)
)

// checkName lower-cases a host name in place, as DNS ignores case and Kubernetes does not.
func checkName(doc *strictyaml.Document, field string, name *string, limit int) {
	*name = strings.ToLower(strings.TrimSpace(*name))
	switch {
	case *name == "":
		doc.Addf(field, "missing")
	case len(*name) > limit || !hostPattern.MatchString(*name):
		doc.Addf(field, "%q is not a valid name; use letters, digits, '-' and '.', at most %d in all", *name, limit)
	}
}

func (c *Cluster) validateNodes(doc *strictyaml.Document) {
	checkName(doc, "name", &c.Name, 63)
	names, addresses := map[string]bool{}, map[string]string{}
	for i := range c.Nodes {
		n, field := &c.Nodes[i], fmt.Sprintf("nodes[%d]", i)
		checkName(doc, field+".name", &n.Name, 63) // It becomes a label's value.
		if names[n.Name] && n.Name != "" {
			doc.Addf(field+".name", "%q is the name of an earlier node too", n.Name)
		}
		n.checkAddress(doc, field+".address")
		if other, taken := addresses[n.Address]; taken && n.Address != "" {
			doc.Addf(field+".address", "%s is the address of %s too", n.Address, other)
		}
		names[n.Name], addresses[n.Address] = true, n.Name
		n.checkRoles(doc, field+".roles")
		n.checkMarks(doc, field)
	}
	if len(c.With(ControlPlane)) == 0 {
		doc.Addf("nodes", "no node has the role control-plane")
	}
	if members := len(c.With(Etcd)); members == 0 {
		doc.Addf("nodes", "no node has the role etcd")
	} else if members%2 == 0 {
		doc.Addf("nodes", "%d nodes have the role etcd; use an odd number, as %d members survive no more failures than %d", members, members, members-1)
	}
}

func (n *Node) checkAddress(doc *strictyaml.Document, field string) {
	n.Address = strings.TrimSpace(n.Address)
	addr, err := netip.ParseAddr(n.Address)
	switch {
	case n.Address == "":
		doc.Addf(field, "missing")
	case err != nil:
		doc.Addf(field, "%q is not an IP address such as 10.0.0.11, with no prefix length or leading zeros", n.Address)
	case !addr.Is4():
		doc.Addf(field, "%s is IPv6; only IPv4 is supported", addr)
	case !addr.IsGlobalUnicast():
		doc.Addf(field, "other nodes cannot reach %s; give the address of a network interface", addr)
	}
}

func (n *Node) checkRoles(doc *strictyaml.Document, field string) {
	if len(n.Roles) == 0 {
		doc.Addf(field, "missing; give one or more of etcd, control-plane and worker")
	}
	for i := range n.Roles {
		if n.Roles[i] == "" {
			doc.Addf(field, "has an empty entry")
		}
		strictyaml.OneOf(doc, fmt.Sprintf("%s[%d]", field, i), "role", &n.Roles[i], Roles()...)
	}
	n.Roles = slices.DeleteFunc(Roles(), func(r Role) bool { return !n.Has(r) })
}

func (n *Node) checkMarks(doc *strictyaml.Document, field string) {
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if !keyPattern.MatchString(key) || !valuePattern.MatchString(n.Labels[key]) {
			doc.Addf(field+".labels."+key, "%s=%s is not a valid label; use letters, digits, '-', '_' and '.', at most 63", key, n.Labels[key])
		}
	}
	for i, taint := range n.Taints {
		if !taintPattern.MatchString(taint) {
			doc.Addf(fmt.Sprintf("%s.taints[%d]", field, i), "%q is not key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute", taint)
		}
	}
	if len(n.Labels)+len(n.Taints) > 0 && slices.Equal(n.Roles, []Role{Etcd}) {
		doc.Addf(field, "a node with only the role etcd is no Kubernetes node, so it takes no labels or taints")
	}
}
