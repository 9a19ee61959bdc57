package hostprep

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/packages"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/virtualip"
)

// Preflight judges whether the host can be the session's node.
func Preflight(ctx context.Context, s *session.Session) []preflight.Finding {
	n := s.Node()
	asked := needs(s, n)
	found := facts(ctx, s, n)
	found.VirtualIPProblem = virtualip.Problem(ctx, s)
	if asked.Queueing {
		found.MissingQueueModules, found.BlockedQueueModules = unloadableQueueModules(ctx, s.Host)
	}
	packages.Examine(ctx, s, &asked, &found)
	return preflight.Judge(asked, found, s.Waived())
}

// RequirePreflight prints the findings, and fails if any is an error. A host that passes gets
// the source's packages, and is then judged again on what they may have provided.
func RequirePreflight(ctx context.Context, s *session.Session) error {
	findings := Preflight(ctx, s)
	for _, f := range findings {
		s.Out.Linef("%s", f)
	}
	if err := preflight.Verdict(findings); err != nil {
		return err
	}
	changes := len(s.Run.Changes)
	if err := s.Run.Run(ctx, packages.SourceSteps(s, findings)...); err != nil {
		return err
	}
	if s.Run.DryRun || len(s.Run.Changes) == changes {
		return nil
	}
	again := slices.DeleteFunc(Preflight(ctx, s), func(f preflight.Finding) bool { return slices.Contains(findings, f) })
	for _, f := range again {
		s.Out.Linef("%s", f)
	}
	return preflight.VerdictAfter(again, "only the bundle's packages were installed")
}

func needs(s *session.Session, n desired.Node) preflight.Needs {
	needs := preflight.Needs{
		Name:         n.Name,
		Address:      n.Address,
		Platforms:    []string{bundles.Platform},
		ProxyMode:    n.Cluster.KubeProxy.Mode,
		Etcd:         n.Has(cluster.Etcd),
		ControlPlane: n.Has(cluster.ControlPlane),
		Kubelet:      n.Kubernetes(),
		Ranges:       ranges(n),
		Flannel:      component.HasFlannel(n),
		ProgramDirs:  []string{path.Clean(config.Bin)},
	}
	if n.Kubernetes() {
		needs.ProgramDirs = append(needs.ProgramDirs,
			cniPrograms, "/run/containerd", n.Cluster.Containerd.DataDir, n.Cluster.Kubelet.DataDir)
	}
	if b := s.Bundles.Get(cmp.Or(s.State.Target, s.State.Node)); b != nil {
		needs.Platforms = b.Contents.Platforms
		needs.Queueing = component.EnforcesPolicies(n, b.Contents)
		_, _ = fmt.Sscanf(b.Contents.Kubernetes, "v1.%d", &needs.KubernetesMinor) // The catalog has checked its form.
	}
	leaf := kit.Leaves(n.Cluster, n.Node.Node)[0]
	offered := certs.First(n.Kit.Pair(leaf.Name).Cert)
	needs.CertificatesStart = offered.NotBefore
	needs.CertificatesEnd = offered.NotAfter
	if n.IsServer() || s.State.Installed { // It need not use the kit's own.
		needs.CertificatesEnd = certs.First(n.Kit.Authority(leaf.Authority).Cert).NotAfter
	}
	return needs
}

func facts(ctx context.Context, s *session.Session, n desired.Node) preflight.Facts {
	h := s.Host
	all := component.All(n)
	f := preflight.Facts{
		Root:             h.Kernel.Root(),
		Systemd:          h.Exists("/run/systemd/system"),
		Platform:         bundles.Platform,
		Kernel:           h.Sysctl("kernel.osrelease"),
		CgroupV2:         h.Exists("/sys/fs/cgroup/cgroup.controllers"),
		CPUs:             h.Kernel.CPUs(),
		Memory:           h.Kernel.Memory(),
		Hostname:         h.Kernel.Hostname(),
		Now:              time.Now(),
		Disks:            disks(ctx, s, n),
		SELinuxEnforcing: h.Text("/sys/fs/selinux/enforce") == "1",
		ContainerPolicy:  hasContainerPolicy(h),
		Fapolicyd:        h.IsActive(ctx, "fapolicyd.service") && !h.Exists(preflight.FapolicydRules),
	}
	addresses, _ := h.Network.Addresses()
	for _, a := range addresses {
		f.Addresses = append(f.Addresses, a.IP.String())
	}
	runsFrom := []string{config.Bin}
	if n.Kubernetes() {
		// containerd's data folder is not among them: a container's overlay is a mount with options of its own.
		runsFrom = append(runsFrom, cniPrograms)
		f.MissingPrograms = missingPrograms(s, "mount", "umount")
		f.Unlabelable = unlabelable(h, n)
		f.NoPacketFilter = len(missingPrograms(s, "iptables", "nft")) == 2
	}
	f.MissingModules, f.BlockedModules = unloadableModules(ctx, h, all)
	f.ReadOnly, f.Immutable = unwritable(h, n, all)
	f.NoExec = slices.DeleteFunc(runsFrom, func(dir string) bool { return !h.Kernel.FilesystemOf(dir).NoExec })
	if !s.HasStoredKit() { // From then on, what is found is this node's own.
		findStrangers(ctx, h, n, all, &f)
	}
	return f
}

func missingPrograms(s *session.Session, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		isIt := func(f ledger.File) bool { return path.Base(f.Path) == name }
		return s.Host.Commands.Find(name) != "" || slices.ContainsFunc(s.Bundles.Programs(&s.State, nil), isIt)
	})
}

func findStrangers(ctx context.Context, h host.Host, n desired.Node, all component.List, f *preflight.Facts) {
	if n.Has(cluster.Etcd) {
		f.Fsync = h.Kernel.SyncTime(n.Cluster.Etcd.DataDir)
	}
	ports := component.Collect(all, func(c component.Component) []int { return c.Listens })
	f.BusyPorts = slices.DeleteFunc(ports, h.Network.PortFree)
	f.OtherRuntimes, _ = h.Units.Active(ctx, config.Containerd, "docker.service", "crio.service")
	f.OtherClusters, _ = h.Units.Active(ctx,
		config.Kubelet, config.Etcd, "k3s*.service", "k0s*.service", "rke2-*.service", "snap.microk8s.*")
	for _, trace := range component.Collect(all, func(c component.Component) []string { return c.Traces }) {
		if h.Exists(trace) {
			f.OtherClusters = append(f.OtherClusters, trace)
		}
	}
	f.Overrides = commandOverrides(h, all)
	f.ClosingUFWRules = ClosingUFWRules(ctx, h, n)
	if n.Kubernetes() {
		findNetworkFacts(ctx, h, n, f)
	}
}

// diskNeeds adds up what each filesystem must take.
type diskNeeds struct {
	kernel  host.Kernel
	devices []uint64
	disks   []preflight.Disk
}

func (d *diskNeeds) add(dir string, bytes int64, images bool) {
	filesystem := d.kernel.FilesystemOf(dir)
	if !slices.Contains(d.devices, filesystem.Device) {
		d.devices = append(d.devices, filesystem.Device)
		d.disks = append(d.disks, preflight.Disk{Path: dir, Size: filesystem.Size, Free: filesystem.Free})
	}
	found := &d.disks[slices.Index(d.devices, filesystem.Device)]
	found.Need += bytes
	found.Images = found.Images || images
}

func disks(ctx context.Context, s *session.Session, n desired.Node) []preflight.Disk {
	d := diskNeeds{kernel: s.Host.Kernel}
	lacking := s.Bundles.Lacking(ctx, s.State.InUse(), false)
	d.add(config.Home, bundles.Size(lacking), false)
	d.add(config.Home, bundles.Size(s.Bundles.LackingForOthers(s.State.InUse())), false)
	for _, root := range s.State.InUse() {
		d.addShare(s.Host, n, s.Bundles.Share(root), lacking)
	}
	if n.Has(cluster.Etcd) && !s.Host.Exists(component.EtcdData(n.Cluster)) {
		d.add(n.Cluster.Etcd.DataDir, 1<<30, false)
	}
	return d.disks
}

func (d *diskNeeds) addShare(h host.Host, n desired.Node, share *archive.Contents, lacking []archive.Blob) {
	for _, f := range share.Files {
		for _, e := range f.Entries {
			if slices.Contains(lacking, e.Stored) || !h.Exists(e.Path) {
				d.add(path.Dir(e.Path), e.Content.Size, false)
			}
		}
	}
	for _, image := range share.Images {
		for _, layer := range image.Variants[0].Layers {
			if slices.Contains(lacking, layer) { // An import needs it packed, and about 2.5 times that unpacked.
				d.add(n.Cluster.Containerd.DataDir, layer.Size*7/2, true)
			}
		}
	}
}
