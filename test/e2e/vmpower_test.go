//go:build e2e

package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// cutPowerAt runs a command, kills the machine a moment after the command prints a text, and boots it again.
func (w *world) cutPowerAt(random *rand.Rand, command, text string) {
	w.Helper()
	h := w.lab.Host("cp1")
	delay := time.Duration(random.IntN(500)) * time.Millisecond
	cut := make(chan error, 1)
	armed := false
	j := w.startWith(h.Name, command, func(_ *job, out string) {
		if !armed && strings.Contains(out, text) {
			armed = true
			time.AfterFunc(delay, func() { cut <- h.PowerCut() })
		}
	})
	if <-j.done; !armed {
		w.Fatalf("%s ended before it printed %q: %v\n%s", command, text, j.err, j.output())
	}
	w.must(<-cut)
	w.Logf("cut the power %s after %q; the command had ended by then: %t", delay, text, j.err == nil)
	w.must(h.Boot(w.Context()))
}

// TestVMPowerCuts loses whatever the host's kernel has not written to its disk, eleven times.
func TestVMPowerCuts(t *testing.T) {
	w := vmWorld(t, "stock")
	random := seeded(t)
	w.bundle("k8s", v134, "")
	w.site(plainClusterFile("cp1"))
	w.desk("cp -r site/kits first-kits") // The stick is filled at boot, so it gets both sets of kits now.
	w.site(plainClusterFile("cp1") + "api: {extraArgs: {event-ttl: 2h}}\netcd: {extraArgs: {max-txn-ops: \"256\"}}\n")
	w.boot([]string{"cp1"})
	writes := w.startWriter("cp1")

	const install = "sudo ./nodeinstall up k8s.tar --kit first-kits"
	for _, step := range []string{"install programs", "[images]", "[etcd]", "start kube-apiserver", "apply kube-proxy"} {
		w.cutPowerAt(random, install, step)
	}
	w.sh("cp1", install)
	w.sh("cp1", "crictl --timeout 1m rmi "+lab.WorkloadImage)
	w.cutPowerAt(random, install+"; echo finished", "finished") // The kernel has had no time to write the image's files.
	w.settled("cp1")
	w.callAcross("cp1", "cp1")

	for _, step := range []string{"record the node's state", "start etcd", "start kube-apiserver"} {
		w.cutPowerAt(random, rig.Up, step)
	}
	w.sh("cp1", rig.Up)
	w.sh("cp1", "pgrep -f '^kube-apiserver.*event-ttl=2h'; pgrep -f '^/usr/local/bin/etcd.*max-txn-ops=256'")

	const backup = "sudo nodeinstall etcd backup"
	w.cutPowerAt(random, backup+" & until test -e /var/lib/kubeferry/snapshot.db; do :; done; echo copied; wait", "copied")
	w.settled("cp1")
	w.cutPowerAt(random, backup+" -o /var/backups/kubeferry/acknowledged.backup; echo finished", "finished")
	w.settled("cp1")
	w.sh("cp1", backup+"; test -e /var/backups/kubeferry/acknowledged.backup")
	w.sh("cp1", `for file in /var/backups/kubeferry/*; do nodeinstall etcd restore "$file" --dry-run; done`)

	w.healthy()
	w.check("cp1", 1)
	writes.finish()
	writes.verify("cp1")
}
