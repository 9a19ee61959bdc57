// Package cluster is the format of cluster.yaml, which describes one site's nodes and settings.
package cluster

import (
	"path/filepath"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Cluster is a parsed cluster.yaml, with defaults filled in.
type Cluster struct {
	APIVersion        string       `json:"apiVersion"`
	Kind              string       `json:"kind"`
	Name              string       `json:"name"`
	Nodes             []Node       `json:"nodes"`
	Network           Network      `json:"network,omitzero"`
	DNS               DNS          `json:"dns,omitzero"`
	API               API          `json:"api,omitzero"`
	ControllerManager Component    `json:"controllerManager,omitzero"`
	Scheduler         Component    `json:"scheduler,omitzero"`
	Kubeadm           Kubeadm      `json:"kubeadm,omitzero"`
	Kubelet           Kubelet      `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy    `json:"kubeProxy,omitzero"`
	Containerd        Containerd   `json:"containerd,omitzero"`
	Etcd              EtcdSettings `json:"etcd,omitzero"`
	Certificates      Certificates `json:"certificates,omitzero"`
	Trust             Trust        `json:"trust,omitzero"`
	Registries        []Registry   `json:"registries,omitempty"`
	Proxy             Proxy        `json:"proxy,omitzero"`
	Preflight         Preflight    `json:"preflight,omitzero"`
	Upgrade           Upgrade      `json:"upgrade,omitzero"`
	// RemoteOperations, if false, has each node refuse the orders of the `cluster` commands.
	RemoteOperations *bool `json:"remoteOperations,omitempty"`
	// Addons are by name.
	Addons map[string]Addon `json:"addons,omitempty"`
	// Profile is "cis" for a cluster that meets the CIS Kubernetes Benchmark.
	Profile  string   `json:"profile,omitempty"`
	Files    []File   `json:"files,omitempty"`
	Firewall Firewall `json:"firewall,omitzero"`
	Metrics  Metrics  `json:"metrics,omitzero"`
}

// Node is one host.
type Node struct {
	Name string `json:"name"`
	// Address is the IPv4 address at which the other nodes reach this one.
	Address string            `json:"address"`
	Roles   []Role            `json:"roles"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Taints are written as kubectl takes them: key=value:Effect.
	Taints []string `json:"taints,omitempty"`
	// Kubelet and Containerd are laid over the cluster's settings.
	Kubelet    NodeSettings `json:"kubelet,omitzero"`
	Containerd NodeSettings `json:"containerd,omitzero"`
}

// NodeSettings configure one node's kubelet or containerd.
type NodeSettings struct {
	ExtraArgs Args  `json:"extraArgs,omitempty"`
	Config    Patch `json:"config,omitempty"`
}

// Network describes the cluster's own networks.
type Network struct {
	Pods     string `json:"pods,omitempty"`
	Services string `json:"services,omitempty"`
	Domain   string `json:"domain,omitempty"`
	// Plugin is "flannel", or "none" to leave the pod network to an add-on.
	Plugin string `json:"plugin,omitempty"`
	// Backend is flannel's "vxlan" or "host-gw".
	Backend string `json:"backend,omitempty"`
	// DenyEgress are networks that pods cannot reach.
	DenyEgress *Networks `json:"denyEgress,omitempty"` // A pointer keeps Network comparable.
}

// DNS configures CoreDNS.
type DNS struct {
	// Upstreams answer for names outside the cluster. With none, such names do not resolve.
	Upstreams []string `json:"upstreams,omitempty"`
}

// Args are command-line flags, named without their leading dashes.
type Args map[string]string

// Patch is a JSON merge patch (RFC 7386) on another program's configuration.
type Patch map[string]any

// Component configures a control-plane component.
type Component struct {
	ExtraArgs Args `json:"extraArgs,omitempty"`
}

// Kubeadm adjusts what kubeadm makes.
type Kubeadm struct {
	// Config patches the ClusterConfiguration.
	Config  Patch      `json:"config,omitempty"`
	Patches []PodPatch `json:"patches,omitempty"`
}

// PodPatch is a strategic merge patch on one of the control plane's static pods.
type PodPatch struct {
	Target string `json:"target"`
	Patch  Patch  `json:"patch"`
}

// Kubelet configures every kubelet.
type Kubelet struct {
	DataDir   string `json:"dataDir,omitempty"`
	ExtraArgs Args   `json:"extraArgs,omitempty"`
	// Config patches the KubeletConfiguration.
	Config Patch `json:"config,omitempty"`
}

// KubeProxy configures kube-proxy.
type KubeProxy struct {
	// Mode is "iptables" or "nftables".
	Mode      string `json:"mode,omitempty"`
	ExtraArgs Args   `json:"extraArgs,omitempty"`
	// Config patches the KubeProxyConfiguration.
	Config Patch `json:"config,omitempty"`
}

// Containerd configures every containerd.
type Containerd struct {
	DataDir   string `json:"dataDir,omitempty"`
	ExtraArgs Args   `json:"extraArgs,omitempty"`
	// OpenFiles is how many files a container may have open. Zero means 1048576.
	OpenFiles int `json:"openFiles,omitempty"`
	// SELinux gives each container a label of its own, where the host has SELinux.
	SELinux bool `json:"selinux,omitempty"`
	// Config patches config.toml, which is in version 3 or 4 of containerd's format.
	Config Patch `json:"config,omitempty"`
}

// Load reads and validates a cluster file that a user wrote. Beyond what Parse
// refuses, it refuses settings that a node would ignore or fail on.
func Load(path string) (*Cluster, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, doc, err := decode(path, data)
	if err != nil {
		return nil, err
	}
	c.validateCounts(doc)
	c.validateEtcdFlags(doc)
	c.validatePatches(doc)
	c.validate(doc, filepath.Dir(path))
	c.validateSiteServers(doc)
	c.validateLoginsAreRead(doc)
	c.validateFilePlaces(doc)
	c.validateAPIFiles(doc)
	c.validateAPIFlags(doc)
	return c.unlessInvalid(doc)
}

// Parse validates a cluster file. Its error lists every problem, with lines, under the given name.
// Key and CA files are read from the name's folder. Kits and site folders are read
// with it, so it accepts all that any release has stored in them.
func Parse(name string, data []byte) (*Cluster, error) {
	c, doc, err := decode(name, data)
	if err != nil {
		return nil, err
	}
	c.validate(doc, filepath.Dir(name))
	return c.unlessInvalid(doc)
}

func decode(name string, data []byte) (*Cluster, *strictyaml.Document, error) {
	var c Cluster
	doc, err := strictyaml.Decode(name, data, "Cluster", &c)
	return &c, doc, err
}

// validate also fills in the defaults.
func (c *Cluster) validate(doc *strictyaml.Document, dir string) {
	c.APIVersion, c.Kind = strictyaml.APIVersion, "Cluster"
	c.validateNodes(doc)
	c.validateNetwork(doc)
	c.validateCare(doc)
	c.validateSettings(doc)
	c.validateTrust(doc, dir)
	c.validateRegistries(doc, dir)
	c.Proxy.validate(doc)
	c.validateAddons(doc, dir)
	c.validateFiles(doc, dir)
	c.validateAPI(doc, dir)
	c.validateTraffic(doc)
}

func (c *Cluster) unlessInvalid(doc *strictyaml.Document) (*Cluster, error) {
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// Marshal returns the cluster as YAML that Parse reads back.
func (c *Cluster) Marshal() ([]byte, error) { return strictyaml.Marshal(c) }
