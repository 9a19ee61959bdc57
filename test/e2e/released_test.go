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

// TestAReleasedClusterLivesOn takes one cluster, which the last release made, through its later life.
func TestAReleasedClusterLivesOn(t *testing.T) {
	w := newWorld(t, v133, v134Etcd37)
	w.Bin = w.buildReleased()
	w.bundle("k8s", v133, "")
	w.site(rig.ClusterFile(four...))
	w.Bin = bin
	w.bundle("k8s-new", v134Etcd37, "")
	w.boot(four)
	w.all(rig.Up)
	w.sh("cp1", w.doc("sudo nodeinstall etcd backup"))
	writes := w.startWriter(planes...)

	w.part("upgrade", func(w *world) {
		w.refuses("w1", "nodeinstall upgrade k8s-new.tar", "needs a newer nodeinstall")
		w.desk(w.doc("tar -xf k8s-new.tar nodeinstall"))
		w.all(w.doc("sudo ./nodeinstall upgrade k8s-new.tar"))
		w.desk("mv k8s-new.tar k8s.tar")
		writes.verify("cp1")
		w.healthy()
		w.sh("cp1", `test "$(kubectl get nodes | grep -c v1.34.3)" = 4`)
		w.all("/proc/$(pgrep -x etcd)/exe --version | grep 3.7.4", planes...)
	})
	w.part("an empty etcd does not start", func(w *world) { w.lostEtcdData("cp1") })
	w.part("CA rotation", func(w *world) { w.rotateCA(writes) })
	writes.finish()
	writes.verify("cp1")
	w.part("restore", func(w *world) { w.restoreAfterLosingEveryMember(writes) })
}
