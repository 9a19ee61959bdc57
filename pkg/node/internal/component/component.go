// Package component is the catalog of what runs on a node. A component is data:
// preflight, the firewall, the plan, status, reset and support all loop over All.
package component

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// Readiness is the evidence that a component works.
type Readiness int

// The kinds of evidence.
const (
	// Runs means that its unit is active, or its pod is running.
	Runs Readiness = iota
	ServesQuorum
	ServesCRI
	ServesPods
	ServesAPI
)

// Stage is a component's place in the order of starting.
type Stage int

// The stages.
const (
	// InCluster components are not started in the plan's order. Most are objects, which Kubernetes starts.
	InCluster Stage = iota
	Store
	Daemon
	NodeAgent
	ControlPlane
)

// Component is one program on a node, with all that it needs and leaves.
type Component struct {
	Name  string
	Stage Stage
	// Unit is its systemd unit. With the stage ControlPlane it is a static pod of its name instead.
	Unit string
	// Files returns its unit and its settings. It may be nil.
	Files func() ([]ledger.File, error)
	// Program is the command that its unit runs, so that a new one restarts it.
	Program string
	Ready   Readiness
	// Guarded is true if a restart could interrupt the cluster, so that servers take turns.
	Guarded bool
	Flags   Flags
	// Job is the one-shot unit that its timer starts.
	Job Job
	// Helpers are further units among its files, which run only at times.
	Helpers []string

	// Listens are the TCP ports that must be free, and Opens those that a firewall must let in.
	Listens []int
	Opens   []string
	// Calls are the ports of other hosts that a firewall must let it reach.
	Calls   []string
	Modules []string
	Sysctls []config.Sysctl
	// User is a system account that it needs, with a group of the same name, and UserFolders are that group's.
	User        string
	UserFolders []UserFolder
	Folders     []Folder
	// SharedFolders are those that it may create, and that others use too.
	SharedFolders []string
	// DataFolders hold what its users have stored, which a reset keeps.
	DataFolders []string
	// Traces are paths whose presence before an install means that another cluster is there.
	Traces []string

	// Objects names the template of its objects.
	Objects string
	// Extra is true if a bundle may be without it. Its template has its name, and is applied apart from the core.
	Extra bool
	// PodLogs is the start of the names of its pods' folders in /var/log/pods.
	PodLogs string
}

// Flags are the user's flags for a program, which is asked whether it knows them.
type Flags struct {
	// Section is where cluster.yaml has them.
	Section string
	Args    cluster.Args
	// InImage is true if the program is in the image of the component's name.
	InImage bool
	// Exit is the flag that makes the program end once it has read its flags.
	Exit string
}

// Job is a unit that does its work and ends.
type Job struct {
	Unit string
	// Rerun is true if `repair` may run it. One that changes the node would wait for `repair` itself.
	Rerun bool
}

// Folder is one that a component's program fills.
type Folder struct {
	Path string
	// Owns are patterns for the names that the program makes there. With none, all in it is the program's.
	Owns []string
}

// UserFolder is one that must have a certain owner and mode.
type UserFolder struct {
	// Mode is in octal, with no zero in front.
	Path, Owner, Mode string
	// HoldsData is true if a reset must not count it as kubeferry's.
	HoldsData bool
}

// The ledger's groups of components' files.
const (
	UnitsGroup    = "units"
	SettingsGroup = "settings"
	BalancerGroup = "balancer"
	SiteGroup     = "site"
)

// List is some components, in the order in which they start.
type List []Component

// All returns a node's components.
func All(n desired.Node) List {
	var all List
	for _, entry := range []func(desired.Node) List{
		etcd, containerd, balancer, agent, bundleService, timers, kubelet, controlPlane, kubeProxy, flannel, coreDNS,
		etcdEvents, site, profile, virtualIP, healthPort, metrics,
		networkPolicies, metricsServer, localVolumes,
	} {
		all = append(all, entry(n)...)
	}
	return all
}

// Possible returns every component that a node can have. Only what does not depend on its settings is of use.
func Possible() List {
	c := &cluster.Cluster{}
	c.Network.Plugin = "flannel"
	c.API.VirtualIP = "any"
	c.API.HealthPort = 1
	c.Metrics.Port = 1
	c.Etcd.SeparateEvents = true
	n := desired.Node{Node: config.Node{Cluster: c, Node: cluster.Node{Roles: cluster.Roles()}}}
	n.ControlPlane = &archive.Contents{Extras: catalog.Extras()}
	return All(n)
}

// At returns the components of a stage.
func (l List) At(stage Stage) List {
	return slices.DeleteFunc(slices.Clone(l), func(c Component) bool { return c.Stage != stage })
}

// Named returns a component that the node is known to have.
func (l List) Named(name string) Component {
	return l[slices.IndexFunc(l, func(c Component) bool { return c.Name == name })]
}

// Collect joins one field of all the components.
func Collect[T any](l List, field func(Component) []T) []T {
	var all []T
	for _, c := range l {
		all = append(all, field(c)...)
	}
	return all
}

// Files returns the files of all the components.
func (l List) Files() ([]ledger.File, error) {
	var all []ledger.File
	for _, c := range l {
		if c.Files == nil {
			continue
		}
		files, err := c.Files()
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

// RunBy gives the units that run each program.
func (l List) RunBy() map[string][]string {
	units := map[string][]string{}
	for _, c := range l {
		if c.Program != "" {
			units[c.Program] = append(units[c.Program], c.Unit)
		}
	}
	return units
}

// Folders lists the folders of all the components.
func (l List) Folders() (paths []string, owned ledger.Owned) {
	owned = ledger.Owned{}
	for _, f := range Collect(l, func(c Component) []Folder { return c.Folders }) {
		paths = append(paths, f.Path)
		if len(f.Owns) > 0 {
			owned[f.Path] = f.Owns
		}
	}
	return paths, owned
}
