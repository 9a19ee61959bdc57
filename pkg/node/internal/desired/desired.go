// Package desired describes what a node should be. A description is a value: nothing changes one.
package desired

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// Node is a kit, the cluster's current members, and the releases of the node's parts.
type Node struct {
	config.Node
	Kit *kit.Kit
	// ControlPlane and Base are the contents that the static pods, and all else but etcd, come from.
	ControlPlane, Base *archive.Contents
	// EtcdVersion is empty if the bundle does not tell it.
	EtcdVersion   string
	AllowCgroupV1 bool
	// Pods are the static pods as kubeadm made them, and Credentials the keys that they read.
	Pods        map[string]string
	Credentials []ledger.File
}

// New describes a node.
func New(k *kit.Kit, st *state.State, set *bundles.Set) Node {
	c := st.Members.Over(k)
	self := config.NewNode(c, k.Node)
	self.Events = st.Events
	n := Node{
		Node:          self,
		Kit:           k,
		ControlPlane:  set.Contents(st.ControlPlane),
		Base:          set.Contents(st.Node),
		EtcdVersion:   config.Version(set.Contents(st.Etcd), "etcd"),
		AllowCgroupV1: slices.Contains(st.Waived, "cgroups") || slices.Contains(c.Preflight.Waive, "cgroups"),
		Pods:          st.Pods,
	}
	n.NoApprover = n.HasAgentOfFirstRelease()
	return n
}

// WithCredentials returns the node with these keys and certificates.
func (n Node) WithCredentials(files []ledger.File) Node {
	n.Credentials = files
	return n
}

// IsServer reports whether the node may use etcd.
func (n Node) IsServer() bool { return n.Has(cluster.Etcd, cluster.ControlPlane) }

// HasAgentOfFirstRelease reports whether the node's units run the installer of release 0.1, from its bundle.
func (n Node) HasAgentOfFirstRelease() bool {
	return config.HasFirstInstaller(n.Base)
}

// firstReleasesChecks are the only names that release 0.1 takes in preflight.waive.
var firstReleasesChecks = []string{
	"root", "systemd", "architecture", "kernel", "cgroups", "cpu", "memory", "disk", "address", "name", "ports",
	"modules", "programs", "noexec", "selinux", "fapolicyd", "runtime", "cluster", "clock", "fsync",
}

// UnreadableFields lists those of the kit that the node's own agent would refuse it for.
func (n Node) UnreadableFields() (fields []string) {
	if !n.HasAgentOfFirstRelease() {
		return nil
	}
	c := n.Kit.Cluster
	hasLogin := func(r cluster.Registry) bool { return r.Username != "" }
	for field, used := range map[string]bool{
		"addons":                len(c.Addons) > 0,
		"containerd.openFiles":  c.Containerd.OpenFiles != 0,
		"containerd.selinux":    c.Containerd.SELinux,
		"proxy":                 c.Proxy.URL != "",
		"registries[].username": slices.ContainsFunc(c.Registries, hasLogin),
		"remoteOperations":      c.RemoteOperations != nil,
		"profile":               c.Profile != "",
		"files":                 len(c.Files) > 0,
		"firewall":              len(c.Firewall.Ports) > 0,
		"metrics":               c.Metrics.Port != 0,
		"network.denyEgress":    c.Network.DenyEgress != nil,
		"etcd.separateEvents":   c.Etcd.SeparateEvents,
		"api.virtualIP":         c.API.VirtualIP != "",
		"api.healthPort":        c.API.HealthPort != 0,
		"api.audit":             c.API.Audit != nil,
		"api.authentication":    c.API.Authentication != "",
		"api.authorization":     c.API.Authorization != "",
		"api.admission":         c.API.Admission != "",
		"api.podSecurity":       c.API.PodSecurity != "",
		"api.secretsCipher":     c.API.SecretsCipher != "",
		"rotated keys":          kit.FormatOf(n.Kit.Files) > 1,
		"a node's own settings": slices.ContainsFunc(c.Nodes, cluster.Node.HasSettings),
	} {
		if used {
			fields = append(fields, field)
		}
	}
	for _, check := range c.Preflight.Waive {
		if !slices.Contains(firstReleasesChecks, check) {
			fields = append(fields, "a waiver of "+check)
		}
	}
	slices.Sort(fields)
	return fields
}

// Others returns the other nodes that have any of the roles.
func (n Node) Others(roles ...cluster.Role) []cluster.Node {
	return slices.DeleteFunc(n.Cluster.With(roles...), func(other cluster.Node) bool { return other.Name == n.Name })
}

// NameAt returns the name of the node at an address, or else the address.
func (n Node) NameAt(address string) string {
	for _, other := range n.Cluster.Nodes {
		if other.Address == address {
			return other.Name
		}
	}
	return address
}
