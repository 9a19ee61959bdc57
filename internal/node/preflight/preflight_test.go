package preflight

import (
	"net/netip"
	"testing"
	"time"
)

func healthy() (Needs, Facts) {
	now := time.Now()
	return Needs{
			Name: "cp1", Address: "10.0.0.1", Etcd: true, ControlPlane: true, Kubelet: true, Platforms: []string{"linux/amd64"}, KubernetesMinor: 36,
			CertificatesStart: now.Add(-time.Hour), CertificatesEnd: now.Add(time.Hour),
			PackageSystems: []string{"debian-13", "rhel-9"},
			Flannel:        true, Ranges: []Range{
				{"network.pods", netip.MustParsePrefix("10.244.0.0/16")},
				{"network.services", netip.MustParsePrefix("10.96.0.0/12")},
			},
		}, Facts{
			Root: true, Systemd: true, Platform: "linux/amd64", Kernel: "4.18.0-553.el8_10.x86_64", CgroupV2: true, CPUs: 2, Memory: 2 << 30,
			Disks: []Disk{{"/var", 100, 50, 10, true}}, Hostname: "CP1.example.com", Addresses: []string{"10.0.0.1"}, Now: now,
			SELinuxEnforcing: true, ContainerPolicy: true, OS: "rhel-9.4",
			Destinations: []Destination{
				destination("0.0.0.0/0", true), destination("10.0.0.0/8", true), destination("10.0.0.0/24", false),
			},
		}
}

func destination(network string, routed bool) Destination {
	return Destination{What: network, Network: netip.MustParsePrefix(network), Routed: routed}
}

func reaches(network string, routed bool) func(*Needs, *Facts) {
	return func(_ *Needs, f *Facts) { f.Destinations = append(f.Destinations, destination(network, routed)) }
}

func TestEachFaultGivesItsOwnFinding(t *testing.T) {
	if n, f := healthy(); len(Judge(n, f, nil)) > 0 {
		t.Fatalf("a healthy host has findings: %v", Judge(n, f, nil))
	}
	covered := map[string]bool{}
	for _, c := range []struct {
		check, severity string
		spoil           func(*Needs, *Facts)
	}{
		{"root", Error, func(_ *Needs, f *Facts) { f.Root = false }},
		{"systemd", Error, func(_ *Needs, f *Facts) { f.Systemd = false }},
		{"architecture", Error, func(_ *Needs, f *Facts) { f.Platform = "linux/arm64" }},
		{"kernel", Error, func(_ *Needs, f *Facts) { f.Kernel = "3.10.0-1160.el7" }},
		{"kernel", Error, func(n *Needs, _ *Facts) { n.ProxyMode = "nftables" }},
		{"cgroups", Error, func(_ *Needs, f *Facts) { f.CgroupV2 = false }},
		{"cpu", Error, func(_ *Needs, f *Facts) { f.CPUs = 1 }},
		{"memory", Error, func(_ *Needs, f *Facts) { f.Memory = 1 << 30 }},
		{"disk", Error, func(_ *Needs, f *Facts) { f.Disks[0].Free = 9 }},
		{"disk", Warning, func(_ *Needs, f *Facts) { f.Disks[0].Free = 20 }},
		{"address", Error, func(_ *Needs, f *Facts) { f.Addresses = nil }},
		{"name", Warning, func(_ *Needs, f *Facts) { f.Hostname = "localhost" }},
		{"ports", Error, func(_ *Needs, f *Facts) { f.BusyPorts = []int{6443} }},
		{"modules", Error, func(_ *Needs, f *Facts) { f.MissingModules = []string{"overlay"} }},
		{"programs", Error, func(_ *Needs, f *Facts) { f.MissingPrograms = []string{"mount"} }},
		{"programs", Warning, func(_ *Needs, f *Facts) { f.NoPacketFilter = true }},
		{"modules", Error, func(_ *Needs, f *Facts) { f.BlockedModules = []BlockedModule{{Name: "overlay"}} }},
		{"nfqueue", Error, func(n *Needs, f *Facts) { n.Queueing, f.MissingQueueModules = true, []string{"nft_queue"} }},
		{"nfqueue", Error, func(n *Needs, f *Facts) { n.Queueing, f.BlockedQueueModules = true, make([]BlockedModule, 1) }},
		{"networks", Error, reaches("10.244.0.0/16", false)},
		{"networks", Error, reaches("10.128.0.0/9", false)},
		{"networks", Error, reaches("10.100.0.0/16", true)},
		{"networks", Error, reaches("10.96.0.53/32", false)},
		{"networks", Warning, func(n *Needs, f *Facts) {
			n.Flannel = false
			reaches("10.244.1.0/24", true)(n, f)
		}},
		{"endpoint", Error, func(_ *Needs, f *Facts) { f.UnresolvedEndpoint = "k8s.example.com" }},
		{"firewall", Error, func(_ *Needs, f *Facts) { f.ForwardObstacles = []string{"a rule"} }},
		{"writable", Error, func(_ *Needs, f *Facts) { f.ReadOnly = []string{"/usr/local/bin"} }},
		{"writable", Error, func(_ *Needs, f *Facts) { f.Immutable = []string{"/etc/hosts"} }},
		{"cni", Error, func(_ *Needs, f *Facts) { f.OtherPodNetworks = []string{"87-podman.conflist"} }},
		{"units", Error, func(_ *Needs, f *Facts) { f.Overrides = []string{"10-kubeadm.conf"} }},
		{"packages", Error, func(n *Needs, _ *Facts) { n.PackageSystems = []string{"rhel-8", "rhel-9.2"} }},
		{"packages", Error, func(_ *Needs, f *Facts) { f.PackageConflict = "it conflicts with another" }},
		{"selinux", Warning, func(_ *Needs, f *Facts) { f.ContainerPolicy, f.PendingPackages = false, true }},
		{"noexec", Error, func(_ *Needs, f *Facts) { f.NoExec = []string{"/var"} }},
		{"selinux", Error, func(_ *Needs, f *Facts) { f.ContainerPolicy = false }},
		{"selinux", Error, func(_ *Needs, f *Facts) { f.Unlabelable = []string{"/srv/my data"} }},
		{"fapolicyd", Error, func(_ *Needs, f *Facts) { f.Fapolicyd = true }},
		{"runtime", Error, func(_ *Needs, f *Facts) { f.OtherRuntimes = []string{"docker.service"} }},
		{"cluster", Error, func(_ *Needs, f *Facts) { f.OtherClusters = []string{"k3s.service"} }},
		{"clock", Error, func(_ *Needs, f *Facts) { f.Now = time.Unix(0, 0) }},
		{"clock", Error, func(_ *Needs, f *Facts) { f.Now = f.Now.AddDate(2, 0, 0) }},
		{VirtualIPCheck, Error, func(_ *Needs, f *Facts) { f.VirtualIPProblem = "it is taken" }},
		{"fsync", Warning, func(_ *Needs, f *Facts) { f.Fsync = time.Second }},
	} {
		covered[c.check] = true
		n, f := healthy()
		c.spoil(&n, &f)
		found := Judge(n, f, nil)
		if len(found) != 1 || found[0].Check != c.check || found[0].Severity != c.severity || (Verdict(found) != nil) != (c.severity == Error) {
			t.Errorf("%s: got %v", c.check, found)
		}
		if waived := Judge(n, f, []string{c.check}); len(waived) != 1 || Verdict(waived) != nil {
			t.Errorf("%s cannot be waived: %v", c.check, waived)
		}
	}
	if len(covered) != len(Names()) {
		t.Errorf("only %v of %v are tested", covered, Names())
	}
}
