package component

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// sampleNode is the sample's first node, with some roles.
func sampleNode(roles ...cluster.Role) desired.Node {
	c := must(cluster.Load("testdata/cluster.yaml"))
	c.Nodes[0].Roles = roles
	pause := archive.Image{Component: "pause", Repository: "example.com/pause", Tag: "1"}
	return desired.Node{
		Node:          config.Node{Cluster: c, Node: c.Nodes[0]},
		Kit:           &kit.Kit{Files: filetar.Files{kit.KubernetesCA + ".crt": []byte("CA")}},
		Base:          &archive.Contents{Kubeferry: "0.2.0", Images: []archive.Image{pause}},
		AllowCgroupV1: true,
	}
}

// filesOf returns all that follows from a node's components, but for the static pods, which kubeadm makes.
func filesOf(n desired.Node) []ledger.File {
	all := All(n)
	modules := Collect(all, func(c Component) []string { return c.Modules })
	sysctls := Collect(all, func(c Component) []config.Sysctl { return c.Sysctls })
	ports := Collect(all, func(c Component) []string { return c.Opens })
	return slices.Concat(
		config.KernelFiles(modules, sysctls),
		[]ledger.File{config.ForgetPodsFile(), EtcdGuardFile(n)},
		must(slices.Concat(all.At(Store), all.At(Daemon), all.At(NodeAgent)).Files()),
		firewall.Opening{Ports: ports, Pods: n.Cluster.Network.Pods}.Firewalld("firewalld"))
}

func TestNodeFiles(t *testing.T) {
	var got []byte
	for _, f := range filesOf(sampleNode(cluster.Etcd, cluster.ControlPlane)) {
		got = fmt.Appendf(got, "-- %s mode %o restarts %v --\n%s%s\n", f.Path, f.Mode, f.Restart, f.Data, f.Link)
	}
	if *update {
		must(0, os.WriteFile("testdata/node.golden", got, 0o644))
	}
	want := must(os.ReadFile("testdata/node.golden"))
	expect.Equal(t, "if this is meant, run `make generate`", string(want), string(got))
}

func namesOf(all List) string {
	all = slices.DeleteFunc(all, func(c Component) bool { return c.Name == SiteName }) // Every node has it.
	return strings.Join(Collect(all, func(c Component) []string { return []string{c.Name} }), " ")
}

func TestANodeRunsWhatItsRolesNeed(t *testing.T) {
	for role, want := range map[cluster.Role]string{
		cluster.Etcd:   "etcd kubeferry-agent kubeferry-bundles kubeferry-renew.timer kubeferry-backup.timer",
		cluster.Worker: "containerd kubeferry-balancer kubeferry-agent kubeferry-bundles kubelet kube-proxy flannel coredns",
		cluster.ControlPlane: "containerd kubeferry-balancer kubeferry-agent kubeferry-bundles " +
			"kubeferry-renew.timer kubelet " +
			"kube-apiserver kube-controller-manager kube-scheduler kube-proxy flannel coredns",
	} {
		expect.Equal(t, string(role), want, namesOf(All(sampleNode(role))))
	}
}

func TestTheFirstReleasesAgentIsNotStartedWithoutKubernetes(t *testing.T) {
	n := sampleNode(cluster.Etcd)
	n.Base.Kubeferry = "0.1.0"
	expect.Equal(t, "components", "etcd kubeferry-renew.timer kubeferry-backup.timer", namesOf(All(n)))
}

func TestEtcdStartsWithoutDataOnlyWithLeave(t *testing.T) {
	dir := t.TempDir()
	absent, data, leave := dir+"/absent", dir+"/wal 100%", dir+"/first-start.env"
	must(0, os.Mkdir(data, 0o700))
	must(0, os.WriteFile(leave, nil, 0o600))
	run := func(log, firstStart string) error {
		out, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", requireData, log, firstStart).Output()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	expect.Error(t, run(data, absent), "")
	expect.Error(t, run(absent, leave), "")
	expect.Error(t, run(absent, absent), "mount its disk, or run nodeinstall repair")
}

func TestEtcdDoesNotStartOnFencedData(t *testing.T) {
	fence := t.TempDir() + "/replaced 100%"
	run := func() error { return exec.CommandContext(t.Context(), "/bin/sh", "-c", requireNoFence, fence).Run() }
	expect.Error(t, run(), "")
	must(0, os.WriteFile(fence, nil, 0o600))
	expect.Error(t, run(), "exit status 1")
}

func TestAStoredForceNewClusterNeverReachesEtcd(t *testing.T) {
	n := sampleNode(cluster.Etcd)
	n.Cluster.Etcd.ExtraArgs = cluster.Args{"force-new-cluster": "true"}
	_, passed := etcdArgs(n)["force-new-cluster"]
	expect.Equal(t, "passed", false, passed)
}

// An upgrade removes the files that have left a group, by the names that the first release gave the groups.
func TestTheGroupsAreThoseOfAReleasedLedger(t *testing.T) {
	released := must(ledger.Open(disk.Local(), "../../../../testdata/formats/node-v1"))
	compared := 0
	for _, f := range filesOf(sampleNode(cluster.Etcd, cluster.ControlPlane)) {
		if f.Group == "" || !released.Knows(f.Path) {
			continue
		}
		compared++
		if !slices.Contains(released.Group(f.Group), f.Path) {
			t.Errorf("%s was not in the group %s", f.Path, f.Group)
		}
	}
	expect.Equal(t, "files compared", len(slices.Concat(
		released.Group(UnitsGroup), released.Group(SettingsGroup), released.Group(BalancerGroup))), compared)
}

func TestFlannelIsLeftOutWithAnotherPlugin(t *testing.T) {
	n := sampleNode(cluster.Worker)
	n.Cluster.Network.Plugin = "none"
	expect.Equal(t, "components",
		"containerd kubeferry-balancer kubeferry-agent kubeferry-bundles kubelet kube-proxy coredns", namesOf(All(n)))
}

func TestEtcdGetsTheProgressFlagOfItsVersion(t *testing.T) {
	const flag = "watch-progress-notify-interval"
	for _, test := range []struct {
		version string
		extra   cluster.Args
		want    cluster.Args
	}{
		{"v3.5.33", nil, cluster.Args{"experimental-" + flag: "5s"}},
		{"v3.6.14", nil, cluster.Args{flag: "5s"}},
		{"v3.6.14", cluster.Args{"experimental-" + flag: "9s"}, cluster.Args{"experimental-" + flag: "9s"}},
		{"", nil, cluster.Args{}},
	} {
		n := sampleNode(cluster.Etcd)
		n.EtcdVersion = test.version
		n.Cluster.Etcd.ExtraArgs = test.extra
		got := etcdArgs(n)
		maps.DeleteFunc(got, func(name, _ string) bool { return !strings.HasSuffix(name, flag) })
		expect.Equal(t, test.version, test.want, got)
	}
}

func TestTheFirewallOpensTheSitesOwnNodePorts(t *testing.T) {
	for flag, want := range map[string]string{"": "30000-32767/tcp", "20000-22767": "20000-22767/tcp"} {
		n := sampleNode(cluster.Worker)
		n.Cluster.API.ExtraArgs = cluster.Args{"service-node-port-range": flag}
		expect.Equal(t, "the range", want, kubeProxy(n)[0].Opens[0])
	}
}
