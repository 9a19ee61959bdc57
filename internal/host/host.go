// Package host is the one seam between the node's operations and the machine:
// its files, programs, units, container runtime, kernel, network and peers.
// Package fake has the other implementation. The clock is package time's,
// which testing/synctest replaces.
package host

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/peer"
	"github.com/kubeferry/kubeferry/internal/node/podnet"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/pki"
)

// Host is a machine, as one process sees it.
type Host struct {
	Files    disk.FS
	Commands command.Runner
	Units    Units
	Runtime  Runtime
	Kernel   Kernel
	Network  Network
	Peers    Peers
}

// Units is systemd.
type Units interface {
	State(ctx context.Context, unit string) (systemd.State, error)
	Active(ctx context.Context, patterns ...string) ([]string, error)
	Journal(ctx context.Context, unit string, lines int) string
	Reload(ctx context.Context) error
	// Restart queues a start or a restart, and Stop returns once the unit has stopped.
	Restart(ctx context.Context, unit string) error
	Stop(ctx context.Context, unit string) error
	Kill(ctx context.Context, unit string)
	Forget(ctx context.Context, unit string)
	Close()
}

// Runtime is containerd.
type Runtime interface {
	Ready(ctx context.Context) error
	// Lacks says, for each image, why no pod could run it. The entry is nil if one could.
	Lacks(ctx context.Context, images []containerd.Image) []error
	Import(ctx context.Context, platform string, images []containerd.Image, open ocitar.Opener) error
	Unpin(ctx context.Context, id string) error
	RemoveImage(ctx context.Context, id string) error
	// RunOnce runs a command in an image, with no network and no volumes.
	RunOnce(ctx context.Context, image string, args []string) error
	StaticPod(ctx context.Context, name string) (containerd.Pod, error)
	Processes(ctx context.Context, container string) ([]containerd.Process, error)
	RemovePods(ctx context.Context, which containerd.Pods) error
	Close()
}

// Kernel is what the machine tells of itself other than through files.
type Kernel interface {
	Root() bool
	Hostname() string
	CPUs() int
	Memory() int64
	Confined() bool
	FilesystemOf(path string) Filesystem
	// Immutable returns the file at path, or the folder that it would be made in, if chattr protects that.
	Immutable(path string) string
	SyncTime(path string) time.Duration
	SetSysctl(key, value string) error
	Unmount(trees []string) error
}

// Network is the host's own addresses, links, routes and packet filter.
type Network interface {
	Virtual
	Addresses() ([]Address, error)
	Routes() ([]Route, error)
	// PolicyRoutes lists the routes of the tables that a site has added to the main one.
	PolicyRoutes() ([]Route, error)
	// LinkName returns an interface's name, and LinkIndex its index or zero.
	LinkName(index int) string
	LinkIndex(name string) int
	// Lookup resolves a name as the kubelet would.
	Lookup(ctx context.Context, name string) ([]netip.Addr, error)
	PortFree(port int) bool
	AddServiceRoute(network, address string) error
	RemoveRoute(r Route) error
	// PodBridge returns the network of the pods' bridge, or "" if there is no bridge.
	PodBridge() string
	RemovePodLinks() error
	HasEgress(rules firewall.Egress) bool
	SetEgress(rules firewall.Egress) error
	Chains() []string
	ClearRules(ctx context.Context, chainsBefore []string) error
}

// Peers is what the host reaches over the network, its own services included.
type Peers interface {
	Etcd(id pki.Identity, addresses ...string) (etcd.Client, error)
	// AskPeerPort and Announce are the two ends of etcd's peer port before this host runs etcd.
	AskPeerPort(ctx context.Context, id pki.Identity, address string) etcd.Answer
	Announce(id pki.Identity, address string, waiting func() etcd.Waiting) (stop func(), err error)
	API(id pki.Identity, server string) (kube.API, error)
	// Link and ServeLink are the two ends of the bundle service's port.
	Link(id pki.Identity, realm link.Realm) (link.Client, error)
	ServeLink(address string, own link.Identities, handler http.Handler) (stop func(), err error)
	// Explain returns a line for each target that cannot be used.
	Explain(ctx context.Context, id pki.Identity, targets []peer.Target) string
	Dial(ctx context.Context, hostPort string) error
	Resolve(ctx context.Context, server, name string) error
	// AsPod gives use a place in the pod network, from which it can ask a name server.
	AsPod(ctx context.Context, plugin podnet.Plugin, use func(Resolve) error) error
	AskProbe(ctx context.Context, from, to string) error
}

// Resolve asks a server for a name's address.
type Resolve func(ctx context.Context, server, name string) error

// Local returns this machine. It connects to nothing until it is used.
func Local() Host {
	return Host{
		Files:    disk.Local(),
		Commands: command.Local{},
		Units:    &systemd.Manager{},
		Runtime:  &containerd.Client{},
		Kernel:   localKernel{},
		Network:  localNetwork{},
		Peers:    localPeers{},
	}
}

// Close drops the connections to systemd and containerd.
func (h Host) Close() {
	h.Units.Close()
	h.Runtime.Close()
}

// Run runs a program and returns its standard output.
func (h Host) Run(ctx context.Context, args ...string) ([]byte, error) {
	return h.Commands.Run(ctx, command.New(args...))
}

// Exists reports whether anything is at path.
func (h Host) Exists(path string) bool { return disk.Exists(h.Files, path) }

// Text returns a small file's trimmed content, or "" if it cannot be read.
func (h Host) Text(path string) string {
	data, _ := h.Files.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// OS names the operating system, as in rhel-9.4.
func (h Host) OS() string { return distro.Named(h.Text(h.Files.Resolve("/etc/os-release"))) }

// IsActive reports whether systemd says that a unit is active.
func (h Host) IsActive(ctx context.Context, unit string) bool {
	state, _ := h.Units.State(ctx, unit)
	return state.Active == "active"
}

// CanRelabel reports whether SELinux is on, and the host has its tools.
func (h Host) CanRelabel() bool {
	return h.Exists("/sys/fs/selinux/enforce") && h.Commands.Find("restorecon") != ""
}

// Relabel gives the files that exist the SELinux labels of their paths, where SELinux is on.
func (h Host) Relabel(ctx context.Context, paths []string) error {
	if len(paths) == 0 || !h.CanRelabel() {
		return nil
	}
	_, err := h.Run(ctx, append([]string{"restorecon", "-i"}, paths...)...)
	return err
}

// SysctlPath is the file of a kernel setting.
func SysctlPath(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// Sysctl returns a kernel setting, or "" if the kernel lacks it.
func (h Host) Sysctl(key string) string { return h.Text(SysctlPath(key)) }

// HasModule reports whether a module is loaded or built in. A built-in module
// often has no entry in /sys/module, so its feature is the evidence.
func (h Host) HasModule(name string) bool {
	switch name {
	case "overlay":
		return slices.Contains(strings.Fields(h.Text("/proc/filesystems")), name)
	case "br_netfilter":
		return h.Sysctl("net.bridge.bridge-nf-call-iptables") != ""
	}
	return h.Exists("/sys/module/" + name)
}
