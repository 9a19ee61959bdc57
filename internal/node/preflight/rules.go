package preflight

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type rule struct {
	name  string
	judge func(Needs, Facts) []Finding
}

func when(holds bool, severity, fix, format string, args ...any) []Finding {
	if !holds {
		return nil
	}
	return []Finding{{Severity: severity, Problem: fmt.Sprintf(format, args...), Fix: fix}}
}

func list(words []string) string { return strings.Join(words, ", ") }

func size(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func rules() []rule {
	return []rule{
		{"root", func(_ Needs, f Facts) []Finding {
			return when(!f.Root, Error, "run it with sudo", "nodeinstall is not running as root")
		}},
		{"systemd", func(_ Needs, f Facts) []Finding {
			return when(!f.Systemd, Error, "use a host that boots with systemd", "systemd is not running")
		}},
		{"architecture", func(n Needs, f Facts) []Finding {
			return when(!slices.Contains(n.Platforms, f.Platform), Error, "add it to platforms in bundle.yaml and build again",
				"this host is %s, and the bundle is for %s", f.Platform, list(n.Platforms))
		}},
		{"kernel", kernel},
		{"cgroups", func(n Needs, f Facts) []Finding {
			return when(n.Kubelet && !f.CgroupV2 && n.KubernetesMinor >= 35, Error, "boot with systemd.unified_cgroup_hierarchy=1; waiving this lets the kubelet run on cgroup v1",
				"this host has cgroup v1, which Kubernetes 1.%d refuses", n.KubernetesMinor)
		}},
		{"cpu", func(n Needs, f Facts) []Finding {
			return when(n.ControlPlane && f.CPUs < 2, Error, "give the host more CPUs", "a control plane needs 2 CPUs, and this host has %d", f.CPUs)
		}},
		{"memory", func(n Needs, f Facts) []Finding {
			need := int64(768 << 20)
			if n.ControlPlane {
				need = 1700 << 20
			}
			return when(f.Memory < need, Error, "give the host more memory", "its roles need %s of memory, and this host has %s", size(need), size(f.Memory))
		}},
		{"disk", disks},
		{"address", func(n Needs, f Facts) []Finding {
			return when(!slices.Contains(f.Addresses, n.Address), Error, "check that this is the right kit, or correct the address in cluster.yaml and rerun `site create`",
				"the kit of %s is for %s, and this host has [%s]", n.Name, n.Address, list(f.Addresses))
		}},
		{"name", func(n Needs, f Facts) []Finding {
			short := func(name string) string { return strings.ToLower(strings.SplitN(name, ".", 2)[0]) }
			return when(short(f.Hostname) != short(n.Name), Warning, "run `hostnamectl set-hostname "+n.Name+"` if logs should agree",
				"this host is called %s, and the cluster will call it %s", f.Hostname, n.Name)
		}},
		{"ports", func(_ Needs, f Facts) []Finding {
			return when(len(f.BusyPorts) > 0, Error, "find the program with `ss -ltnp` and stop it", "another program listens on TCP %v", f.BusyPorts)
		}},
		{"networks", networks},
		{"endpoint", endpoint},
		{VirtualIPCheck, virtualIP},
		{FirewallCheck, func(n Needs, f Facts) []Finding { return append(forwarding(n, f), UFW(f.ClosingUFWRules)...) }},
		{PackagesCheck, packages},
		{"modules", modules},
		{QueueCheck, queueing},
		{"programs", programs},
		{"writable", writable},
		{"noexec", func(_ Needs, f Facts) []Finding {
			return when(len(f.NoExec) > 0, Error, "remount them without noexec, in /etc/fstab too", "programs cannot run from %s", list(f.NoExec))
		}},
		{"selinux", selinux},
		{"fapolicyd", fapolicyd},
		{"runtime", func(n Needs, f Facts) []Finding {
			return when(n.Kubelet && len(f.OtherRuntimes) > 0, Error, "stop and remove it; kubeferry installs its own containerd", "another container runtime is here: %s", list(f.OtherRuntimes))
		}},
		{"cluster", func(_ Needs, f Facts) []Finding {
			return when(len(f.OtherClusters) > 0, Error, "uninstall it with the tool that installed it, or move these aside", "another cluster's parts are here: %s", list(f.OtherClusters))
		}},
		{"cni", cni},
		{"units", func(_ Needs, f Facts) []Finding {
			return when(len(f.Overrides) > 0, Error, "delete it, or remove its package; flags belong in cluster.yaml",
				"%s would replace the command of a service", list(f.Overrides))
		}},
		{"clock", clock},
		{"fsync", func(n Needs, f Facts) []Finding {
			return when(n.Etcd && f.Fsync > 10*time.Millisecond, Warning, "set etcd.dataDir to a faster disk of its own",
				"a synced write took %s, and etcd wants under 10ms", f.Fsync.Round(time.Millisecond))
		}},
	}
}

func kernel(n Needs, f Facts) []Finding {
	have := make([]int, 2)
	_, _ = fmt.Sscanf(f.Kernel, "%d.%d", &have[0], &have[1]) // An unreadable release counts as too old.
	need, what := []int{4, 18}, "Kubernetes"
	if n.ProxyMode == "nftables" {
		need, what = []int{5, 13}, "kube-proxy's nftables mode"
	}
	return when(n.Kubelet && slices.Compare(have, need) < 0, Error, "upgrade the kernel", "%s needs Linux %d.%d, and this host runs %s", what, need[0], need[1], f.Kernel)
}

func modules(_ Needs, f Facts) []Finding {
	findings := when(len(f.MissingModules) > 0, Error,
		"install the running kernel's modules, or its extra modules package", "the kernel lacks %s", list(f.MissingModules))
	for _, m := range f.BlockedModules {
		fix := "Kubernetes needs it, so delete the line `install " + m.Name + "` from " + list(m.Files)
		findings = append(findings, when(true, Error, fix, "this host forbids the module %s", m.Name)...)
	}
	return findings
}

func programs(_ Needs, f Facts) []Finding {
	const fix = "install them from the distribution's media, or add them to the bundle's packages"
	return slices.Concat(
		when(len(f.MissingPrograms) > 0, Error, fix, "this host lacks %s", list(f.MissingPrograms)),
		when(f.NoPacketFilter, Warning, "install nftables if a pod will have a hostPort",
			"this host has neither nft nor iptables, so a pod with a hostPort cannot start"))
}

func selinux(n Needs, f Facts) []Finding {
	return slices.Concat(
		when(n.Kubelet && f.SELinuxEnforcing && !f.ContainerPolicy, Error,
			"install container-selinux from the distribution's media",
			"SELinux is enforcing, and has no policy for containers"),
		when(len(f.Unlabelable) > 0, Error, "choose another dataDir in cluster.yaml",
			"SELinux cannot label a path with a space in it: %s", list(f.Unlabelable)))
}

// FapolicydRules is where the site allows the node's programs.
const FapolicydRules = "/etc/fapolicyd/rules.d/80-kubeferry.rules"

func fapolicyd(n Needs, f Facts) []Finding {
	fix := "write these lines to " + FapolicydRules + ", and restart fapolicyd:"
	for _, dir := range n.ProgramDirs {
		fix += "\n    allow perm=any all : dir=" + dir + "/"
	}
	return when(f.Fapolicyd, Error, fix, "fapolicyd blocks programs that no package installed")
}

func writable(_ Needs, f Facts) []Finding {
	return slices.Concat(
		when(len(f.ReadOnly) > 0, Error, "mount a writable filesystem there, in /etc/fstab too",
			"a read-only filesystem holds %s", list(f.ReadOnly)),
		when(len(f.Immutable) > 0, Error, "run `chattr -ia "+strings.Join(f.Immutable, " ")+"`",
			"an attribute forbids changes to %s", list(f.Immutable)))
}

func disks(_ Needs, f Facts) []Finding {
	var findings []Finding
	for _, d := range f.Disks {
		const fix = "free some space, or move a dataDir in cluster.yaml to another disk"
		findings = slices.Concat(findings,
			when(d.Free < d.Need, Error, fix, "%s has %s free, and needs %s", d.Path, size(d.Free), size(d.Need)),
			when(d.Free >= d.Need && d.Images && d.Free-d.Need < d.Size*15/100, Warning, fix, "%s will have under 15%% free, at which the kubelet evicts pods", d.Path))
	}
	return findings
}

func clock(n Needs, f Facts) []Finding {
	now := f.Now.UTC().Format(time.RFC3339)
	return slices.Concat(
		when(f.Now.Before(n.CertificatesStart), Error, "set the clock with `date -u -s`; the hosts must agree with the machine that made the kits, and need no NTP",
			"the clock says %s, and the certificates start at %s", now, n.CertificatesStart.UTC().Format(time.RFC3339)),
		when(f.Now.After(n.CertificatesEnd), Error, "correct the clock, or rerun `site create` for a fresh kit",
			"the clock says %s, and the kit expired at %s", now, n.CertificatesEnd.UTC().Format(time.RFC3339)))
}
