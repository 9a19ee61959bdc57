package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// Finding is one thing wrong with a host. Its severity is "error", "warning" or "waived".
type Finding = preflight.Finding

// Preflight checks whether Up could install this host, and changes nothing. With
// no source, it leaves out what depends on the bundle.
func Preflight(ctx context.Context, source string, opts Options) (findings []Finding, err error) {
	opts.DryRun = true
	m := blank(opts)
	defer m.close()
	if os.Geteuid() == 0 {
		err = m.load()
	} else { // It cannot read what is installed, but still says all that it can.
		m.ledger = ledger.Empty(home)
	}
	switch {
	case err != nil:
	case source != "":
		err = m.prepare(ctx, source)
	case opts.Kit == "" && m.kit == nil:
		err = m.makeOwnKit(ctx)
	default:
		if err = m.takeKit(ctx); err == nil {
			err = m.loadBundles(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return m.preflight(ctx), nil
}

func (m *machine) waived() []string {
	return slices.Concat(m.state.Waived, m.opts.Waive, m.node.Cluster.Preflight.Waive)
}

func (m *machine) preflight(ctx context.Context) []Finding {
	n := preflight.Needs{
		Name: m.node.Name, Address: m.node.Address, Platforms: []string{platform}, ProxyMode: m.node.Cluster.KubeProxy.Mode,
		Etcd: m.node.Has(cluster.Etcd), ControlPlane: m.node.Has(cluster.ControlPlane), Kubelet: m.node.Kubernetes(),
	}
	if b := m.bundles[cmp.Or(m.state.Target, m.state.Node)]; b != nil {
		n.Platforms = b.Contents.Platforms
		_, _ = fmt.Sscanf(b.Contents.Kubernetes, "v1.%d", &n.KubernetesMinor) // The catalog has checked its form.
	}
	leaf := kit.Leaves(m.node.Cluster, m.node.Node)[0]
	offered := first(m.kit.Pair(leaf.Name).Cert)
	n.CertificatesStart, n.CertificatesEnd = offered.NotBefore, offered.NotAfter
	if m.isServer() || m.state.Installed { // It need not use the kit's own.
		n.CertificatesEnd = first(m.kit.Authority(leaf.Authority).Cert).NotAfter
	}
	return preflight.Judge(n, m.facts(ctx), m.waived())
}

func (m *machine) facts(ctx context.Context) preflight.Facts {
	f := preflight.Facts{
		Root: os.Geteuid() == 0, Systemd: host.Exists("/run/systemd/system"), Platform: platform, Kernel: host.Sysctl("kernel.osrelease"),
		CgroupV2: host.CgroupV2(), CPUs: runtime.NumCPU(), Memory: host.Memory(), Now: time.Now(), Disks: m.disks(ctx),
		SELinuxEnforcing: host.SELinuxEnforcing(), ContainerPolicy: host.Exists("/usr/share/containers/selinux/contexts"),
		Fapolicyd: m.active(ctx, "fapolicyd.service") && !host.Exists("/etc/fapolicyd/rules.d/80-kubeferry.rules"),
	}
	f.Hostname, _ = os.Hostname()
	addresses, _ := host.Addresses()
	f.Addresses = strings.Split(listAddresses(addresses), ", ")
	runsFrom := []string{config.Bin}
	if m.node.Kubernetes() {
		runsFrom = append(runsFrom, "/opt/cni/bin", m.node.Cluster.Containerd.DataDir)
		f.MissingModules = slices.DeleteFunc(missingModules(), func(module string) bool {
			return host.Command(ctx, "modprobe", "--dry-run", module).Run() == nil
		})
		f.MissingPrograms = slices.DeleteFunc([]string{"iptables", "mount", "umount"}, func(name string) bool {
			return host.Find(name) != "" || slices.ContainsFunc(m.programs(), func(f ledger.File) bool { return path.Base(f.Path) == name })
		})
	}
	f.NoExec = slices.DeleteFunc(runsFrom, func(dir string) bool { return !host.FilesystemOf(dir).NoExec })
	if !host.Exists(kitFile) { // From then on, what is found is this node's own.
		m.strangers(ctx, &f)
	}
	return f
}

func (m *machine) strangers(ctx context.Context, f *preflight.Facts) {
	var ports []int
	var paths []string
	if m.node.Has(cluster.Etcd) {
		ports, paths = append(ports, 2379, 2380), append(paths, m.etcdData())
		f.Fsync = host.SyncTime(m.node.Cluster.Etcd.DataDir)
	}
	if m.node.Has(cluster.ControlPlane) {
		ports = append(ports, 6443, 10257, 10259)
	}
	if m.node.Kubernetes() {
		ports = append(ports, 6444, 10248, 10249, 10250, 10256)
		paths = append(paths, "/etc/kubernetes/kubelet.conf", config.Manifests+config.APIServer+".yaml", m.node.Cluster.Kubelet.DataDir+"/pods")
	}
	f.BusyPorts = slices.DeleteFunc(ports, host.PortFree)
	f.OtherRuntimes, _ = m.units.Active(ctx, config.Containerd, "docker.service", "crio.service")
	f.OtherClusters, _ = m.units.Active(ctx, config.Kubelet, config.Etcd, "k3s*.service", "k0s*.service", "rke2-*.service", "snap.microk8s.*")
	f.OtherClusters = append(f.OtherClusters, slices.DeleteFunc(paths, func(p string) bool { return !host.Exists(p) })...)
}

// disks adds up what each filesystem must take.
func (m *machine) disks(ctx context.Context) []preflight.Disk {
	var disks []preflight.Disk
	index := map[uint64]int{}
	need := func(dir string, bytes int64, images bool) {
		fs := host.FilesystemOf(dir)
		if _, seen := index[fs.Device]; !seen {
			index[fs.Device], disks = len(disks), append(disks, preflight.Disk{Path: dir, Size: fs.Size, Free: fs.Free})
		}
		d := &disks[index[fs.Device]]
		d.Need, d.Images = d.Need+bytes, d.Images || images
	}
	lacking := m.lacking(ctx)
	need(home, sizeOf(lacking), false)
	for _, root := range m.inUse() {
		for _, f := range m.share(root).Files {
			for _, e := range f.Entries {
				if slices.Contains(lacking, e.Stored) || !host.Exists(e.Path) {
					need(path.Dir(e.Path), e.Content.Size, false)
				}
			}
		}
		for _, i := range m.share(root).Images {
			for _, layer := range i.Variants[0].Layers {
				if slices.Contains(lacking, layer) { // containerd keeps it packed, and at about 2.5 times that unpacked.
					need(m.node.Cluster.Containerd.DataDir, layer.Size*7/2, true)
				}
			}
		}
	}
	if m.node.Has(cluster.Etcd) && !m.hasEtcdData() {
		need(m.node.Cluster.Etcd.DataDir, 1<<30, false)
	}
	return disks
}
