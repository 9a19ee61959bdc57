// Package membership is the only answer to who belongs to a cluster. It is pure.
//
// Two things change the answer, independently: a newer cluster file, which
// lists the servers, and `remove`. A removal outlasts every cluster file, so
// that an edit or a CA rotation cannot bring a node back. Only a fresh install
// under that name ends it.
package membership

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// Members lists a cluster's servers, which are its control planes and etcd nodes, and its removed nodes.
type Members struct {
	// Generation is that of the cluster file that lists the servers.
	Generation int `json:"generation"`
	// Revision counts removals and readmissions.
	Revision int            `json:"revision"`
	Servers  []cluster.Node `json:"servers"`
	// Absent are the servers that the file lists, and that were removed.
	Absent  []cluster.Node `json:"absent,omitempty"`
	Removed []Removal      `json:"removed,omitempty"`
}

// Removal says that a node of any role was taken out, and at which revision.
type Removal struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
}

// Of returns the members as a kit has them.
func Of(k *kit.Kit) Members {
	servers := cluster.WithoutSettings(k.Cluster.With(cluster.Etcd, cluster.ControlPlane)) // Every node reads them.
	return Members{Generation: k.Site.Generation, Servers: servers}
}

// Named matches a node by its name.
func Named(name string) func(cluster.Node) bool {
	return func(n cluster.Node) bool { return n.Name == name }
}

// Equal reports whether two lists say the same.
func (m Members) Equal(other Members) bool { return reflect.DeepEqual(m, other) }

// Lists reports whether a node is one of the servers.
func (m Members) Lists(name string) bool { return slices.ContainsFunc(m.Servers, Named(name)) }

// RemovedAt returns the revision at which a node was removed, or 0 if it was not.
func (m Members) RemovedAt(name string) int {
	for _, r := range m.Removed {
		if r.Name == name {
			return r.Revision
		}
	}
	return 0
}

func (m Members) listed() []cluster.Node { return slices.Concat(m.Servers, m.Absent) }

// with sorts the nodes of a cluster file into present and absent.
func (m Members) with(listed []cluster.Node) Members {
	m.Servers, m.Absent = nil, nil
	for _, n := range listed {
		if m.RemovedAt(n.Name) == 0 {
			m.Servers = append(m.Servers, n)
		} else {
			m.Absent = append(m.Absent, n)
		}
	}
	return m
}

// Merge takes the servers from the newer cluster file, and the removals from
// the later revision. So no node's old knowledge can undo another's new.
func Merge(a, b Members) Members {
	file, removals := a, a
	if cmp.Or(b.Generation-a.Generation, b.Revision-a.Revision, len(b.Removed)-len(a.Removed)) > 0 {
		file = b
	}
	if cmp.Or(b.Revision-a.Revision, len(b.Removed)-len(a.Removed)) > 0 {
		removals = b
	}
	merged := Members{Generation: file.Generation, Revision: removals.Revision, Removed: removals.Removed}
	return merged.with(file.listed())
}

// Follow is Merge for a worker, which never tells others what it knows. It
// takes the cluster's removals even if a restore has set their revision back.
func (m Members) Follow(clusters Members) Members {
	m.Revision, m.Removed = 0, nil
	return Merge(clusters, m)
}

// InferRemovals completes a record from release 0.1, whose `remove` only struck the server off the list.
func (m Members) InferRemovals(file Members) Members {
	if m.Generation != file.Generation || m.Revision == 0 {
		return m
	}
	for _, n := range file.Servers {
		if !slices.ContainsFunc(m.listed(), Named(n.Name)) {
			m.Absent = append(slices.Clip(m.Absent), n)
			m.Removed = append(slices.Clip(m.Removed), Removal{n.Name, m.Revision})
		}
	}
	return m
}

// Remove records that a node is out.
func (m Members) Remove(name string) Members {
	if m.RemovedAt(name) > 0 {
		return m
	}
	m.Revision++
	m.Removed = append(slices.Clip(m.Removed), Removal{name, m.Revision})
	return m.with(m.listed())
}

// Readmit ends a node's removal.
func (m Members) Readmit(name string) Members {
	if m.RemovedAt(name) == 0 {
		return m
	}
	m.Revision++
	removed := m.Removed
	m.Removed = nil
	for _, r := range removed {
		if r.Name != name {
			m.Removed = append(m.Removed, r)
		}
	}
	return m.with(m.listed())
}

// Over returns a kit's cluster as it is now.
func (m Members) Over(k *kit.Kit) *cluster.Cluster {
	now := Merge(m.InferRemovals(Of(k)), Of(k))
	c := *k.Cluster
	c.Nodes = nil
	if now.Generation > k.Site.Generation {
		c.Nodes = slices.Clone(now.Servers)
	}
	for _, n := range k.Cluster.Nodes {
		superseded := now.Generation > k.Site.Generation && n.Has(cluster.Etcd, cluster.ControlPlane)
		gone := superseded || now.RemovedAt(n.Name) > 0
		// A node always describes itself, if only to be reset.
		if !slices.ContainsFunc(c.Nodes, Named(n.Name)) && (!gone || n.Name == k.Node.Name) {
			c.Nodes = append(c.Nodes, n)
		}
	}
	return &c
}
