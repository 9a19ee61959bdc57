package config

import (
	"maps"

	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// NewNode returns a node of a cluster, with the node's own settings laid over the cluster's.
func NewNode(c *cluster.Cluster, n cluster.Node) Node {
	view := *c
	view.Kubelet.ExtraArgs = overlaid(c.Kubelet.ExtraArgs, n.Kubelet.ExtraArgs)
	view.Kubelet.Config = combined(c.Kubelet.Config, n.Kubelet.Config)
	view.Containerd.ExtraArgs = overlaid(c.Containerd.ExtraArgs, n.Containerd.ExtraArgs)
	view.Containerd.Config = combined(c.Containerd.Config, n.Containerd.Config)
	return Node{Cluster: &view, Node: n, shared: c}
}

// overlaid returns the entries of both maps, and changes neither.
func overlaid[M ~map[string]V, V any](below, above M) M {
	if len(above) == 0 {
		return below
	}
	both := M{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

// combined returns one merge patch for two. A null stays, as it has yet to remove its field.
func combined(first, second map[string]any) map[string]any {
	if len(second) == 0 {
		return first
	}
	return values.Merge(first, second)
}
