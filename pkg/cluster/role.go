package cluster

import "slices"

// Role is a job that a node does. Roles combine freely.
type Role string

// The roles.
const (
	Etcd         Role = "etcd"
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Roles returns every role, in the order in which they come up.
func Roles() []Role { return []Role{Etcd, ControlPlane, Worker} }

// Has reports whether the node has any of the roles.
func (n Node) Has(roles ...Role) bool {
	return slices.ContainsFunc(roles, func(r Role) bool { return slices.Contains(n.Roles, r) })
}

// With returns the nodes that have any of the roles, in file order.
func (c *Cluster) With(roles ...Role) []Node {
	var nodes []Node
	for _, n := range c.Nodes {
		if n.Has(roles...) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
