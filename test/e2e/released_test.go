//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

// releasedCommit is the latest release, whose clusters every later one must upgrade.
const releasedCommit = "1c6950e881a4c516fe893cbcddc72a126ff28b83"

// buildReleased builds the release's two commands from git history, and returns their folder.
func (w *world) buildReleased() string {
	dir := w.TempDir()
	script := `git -C ../.. archive "$0" | tar -x -C "$1" && make -C "$1" build`
	if out, err := exec.CommandContext(w.Context(), "sh", "-c", script, releasedCommit, dir).CombinedOutput(); err != nil {
		w.Fatalf("build commit %s: %v\n%s", releasedCommit, err, out)
	}
	return filepath.Join(dir, "bin")
}

// releasedCluster installs Kubernetes 1.33 with the last release, beside a bundle of 1.34 that this tree has built.
func releasedCluster(t *testing.T) *world {
	w := newWorld(t, v133, v134Etcd37)
	w.Bin = w.buildReleased()
	w.bundle("k8s", v133, "")
	w.site(rig.ClusterFile(four...))
	w.Bin = bin
	w.bundle("k8s-new", v134Etcd37, "")
	w.bootWithLaptop(four)
	w.all(rig.Up)
	w.refuses("w1", "nodeinstall upgrade k8s-new.tar", "needs a newer nodeinstall")
	w.desk(w.doc("tar -xf k8s-new.tar nodeinstall"))
	return w
}

func (w *world) upgraded(writes *writer) {
	writes.verify("cp1")
	w.healthy()
	w.sh("cp1", `test "$(kubectl get nodes | grep -c ' Ready .*v1.34.3')" = 4`)
	w.all("/proc/$(pgrep -x etcd)/exe --version | grep 3.7.4", planes...)
	w.desk("mv k8s-new.tar k8s.tar")
}

// TestAReleasedClusterLivesOn takes one cluster, which the last release made, through its later life.
func TestAReleasedClusterLivesOn(t *testing.T) {
	w := releasedCluster(t)
	w.trustHostKeys()
	writes := w.startWriter(planes...)

	w.part("upgrade by fleet", func(w *world) {
		upgrading := w.start("laptop", w.doc("nodeinstall fleet upgrade k8s-new.tar"+fleetFlags))
		upgrading.prints("[upgrade] control-plane")
		w.sh("cp1", "pkill -KILL -u admin sshd") // The connection drops in the middle of a task.
		upgrading.wait()
		w.upgraded(writes)
		w.says("laptop", w.doc("nodeinstall fleet status"+fleetFlags), "Kubernetes v1.34.3")
	})
	w.part("lost etcd data", func(w *world) { w.lostEtcdData("cp1") })
	w.part("CA rotation", func(w *world) {
		long(w.T) // The single node's test has one that takes a third of the time.
		w.rotateCA(writes)
	})
	writes.finish()
	writes.verify("cp1")
	w.part("restore", func(w *world) { w.restoreAfterLosingEveryMember(writes) })
	w.part("node replacement", (*world).replaceControlPlane)
	writes.verify("cp1")
	w.sh("laptop", w.doc("nodeinstall fleet reset"+fleetFlags+" --yes"))
	w.all("ls -d /var/lib/kubeferry* /usr/local/bin/* 2>/dev/null | not grep .")
}

func TestAReleasedClusterIsUpgradedNodeByNode(t *testing.T) {
	long(t)
	w := releasedCluster(t)
	w.sh("cp1", "nodeinstall etcd backup -o /root/dc1.backup")
	w.must(w.fetch("cp1", "/root/dc1.backup", "dc1.backup"))

	w.Log("the new installer gives it the protections with its old bundle, and restores its backup")
	w.all(rig.Up)
	w.sh("cp2", "grep STATE=existing /etc/kubernetes/etcd-start.env")
	w.all("./nodeinstall etcd restore dc1.backup --yes", planes...)

	writes := w.startWriter(planes...)
	w.all(w.doc("sudo ./nodeinstall upgrade k8s-new.tar"))
	writes.finish()
	w.upgraded(writes)
}
