package node

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	fileContexts = "/etc/selinux/site/contexts/files/file_contexts"
	equivalences = fileContexts + ".subs"
	// Each policy's own type for the runtime.
	debianRuntime = "dockerd_exec_t"
	redHatRuntime = "container_runtime_exec_t"
)

func withSELinux(m *fake.Machine, runtimeType string) {
	withFile("/sys/fs/selinux/enforce", "1")(m)
	withFile("/etc/selinux/config", "SELINUX=enforcing\r\nSELINUXTYPE=site\r\n")(m)
	withFile(fileContexts, "/var/lib/containerd(/.*)? system_u:object_r:container_var_lib_t:s0\n"+
		"/usr/bin/containerd -- system_u:object_r:"+runtimeType+":s0\n")(m)
}

func TestSELinuxRulesComeAndGoBesideTheSitesOwn(t *testing.T) {
	const own = "/usr/local/bin/runc /usr/sbin/runc\n/srv/www /var/www"
	file := clusterFile{nodes: single.nodes, more: "kubelet: {dataDir: /data/kubelet}\n"}
	blankScenario(t, file, func(r *rig) {
		m := r.machine("cp1")
		withSELinux(m, redHatRuntime)
		withFile(equivalences, own)(m)
		r.must("cp1", upWithKits)
		r.must("cp1", upWithKits)
		r.wantHealthy()
		rules := m.Text(equivalences)
		r.wantText(rules, own, "/data/kubelet /var/lib/kubelet\n", "/usr/local/bin/kubelet /usr/bin/kubelet\n")
		r.want(strings.Count(rules, "bin/runc /") == 1, "the site's rule for runc has a rival:\n%s", rules)
		r.want(strings.Count(rules, "/data/kubelet") == 1, "a rule was added twice:\n%s", rules)
		r.want(m.Text(fake.SELinuxModule) == "", "Red Hat's policy got a module")

		r.guard.endanger(m)
		r.must("cp1", "reset")
		r.want(m.Text(equivalences) == own, "reset left these rules:\n%s", m.Text(equivalences))
	})
}

func TestDebiansPolicyGetsAModuleThatRepairPutsBack(t *testing.T) {
	blankScenario(t, clusterFile{nodes: single.nodes}, func(r *rig) {
		m := r.machine("cp1")
		withSELinux(m, debianRuntime)
		r.must("cp1", upWithKits)
		r.wantText(m.Text(fake.SELinuxModule), "kubeferry")

		withFile(fake.SELinuxModule, "")(m)
		r.mustFail("cp1", "status")
		r.must("cp1", "repair")
		r.wantText(m.Text(fake.SELinuxModule), "kubeferry")

		r.guard.endanger(m)
		r.must("cp1", "reset")
		r.want(m.Text(fake.SELinuxModule) == "", "reset left the module")
	})
}

func TestAFolderThatSELinuxCannotLabelIsRefusedBeforeAnyChange(t *testing.T) {
	file := clusterFile{nodes: single.nodes, more: "containerd: {dataDir: /srv/my images}\n"}
	blankScenario(t, file, func(r *rig) {
		m := r.machine("cp1")
		withSELinux(m, redHatRuntime)
		r.wantText(r.mustFail("cp1", upWithKits, "nothing was changed").output, "[selinux]", "/srv/my images")
		r.want(len(m.Files(config.Bin)) == 0, "programs were installed")
	})
}
