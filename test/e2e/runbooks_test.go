//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

const (
	repair     = "sudo nodeinstall repair"
	etcdStatus = "sudo nodeinstall etcd status"
	etcdctl    = "etcdctl --endpoints https://127.0.0.1:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt " +
		"--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key "
	// removedFlag is known to the kubelet of 1.33, and not to that of 1.34.
	removedFlag = "kubelet: {extraArgs: {register-schedulable: \"true\"}}\n"
)

// TestRunbooks follows the manual through one accident after another. Each part starts and ends with a healthy cluster.
func TestRunbooks(t *testing.T) {
	long(t)
	w := newWorld(t, v133, v134Etcd37)
	w.bundle("k8s", v133, "")
	w.bundle("k8s-new", v134Etcd37, "")
	w.site(rig.ClusterFile(four...) + removedFlag)
	w.boot(four)
	w.all(rig.Up)
	writes := w.startWriter(planes...)

	w.part("stuck upgrade", (*world).stuckUpgrade)
	w.part("bad settings", (*world).badSettings)
	w.part("false health", (*world).falseHealth)
	w.part("damaged records", (*world).damagedRecords)
	w.part("lost disk", (*world).lostDisk)
	w.part("full etcd", (*world).fullEtcd)
	w.part("lost site folder", (*world).lostSiteFolder)
	w.part("shutdown", (*world).shutDownAndStart)
	writes.finish() // A survivor may lack the writes of the last moment.
	w.part("lost quorum", (*world).lostQuorum)
	writes.verify("cp1")
	w.part("the old majority returns", (*world).oldMajorityReturns)
	w.part("two members wiped", (*world).twoMembersWiped)
	w.part("removed worker", (*world).removedWorkerStaysOut)
	writes.verify("cp1")
}

func (w *world) stuckUpgrade() {
	const upgradeNew = "nodeinstall upgrade k8s-new.tar"
	const runbook = "A stuck upgrade"
	w.printsAsRunbook(w.refuses("w1", upgradeNew, "--kit", "--abort"), runbook, 1)
	w.refuses("w1", "nodeinstall status", "upgrade has not finished")
	w.printsAsRunbook(w.all(w.doc("sudo nodeinstall upgrade --abort"))["w1"].output(), runbook, 3)
	w.healthy()

	w.refuses("cp2", upgradeNew, "unknown flag: --register-schedulable")
	w.site(rig.ClusterFile(four...))
	w.printsAsRunbook(w.all(w.doc("sudo nodeinstall upgrade k8s-new.tar --kit site/kits"))["cp1"].output(), runbook, 2)
	w.desk("mv k8s.tar k8s-old.tar; mv k8s-new.tar k8s.tar")
	w.sh("cp1", `test "$(kubectl get nodes | grep -c v1.34.3)" = 4`)
	w.says("cp1", "nodeinstall upgrade --abort", "no unfinished upgrade")
	w.healthy()
}

func (w *world) badSettings() {
	good := w.desk("cat cluster.yaml")
	w.site(good + "api: {extraArgs: {event-tll: 2h}}\netcd: {extraArgs: {snapshot-cuont: \"9\"}}\n")
	for _, j := range w.startAll(rig.Up, planes...) {
		j.fails("nothing was changed", "unknown flag: --event-tll", "not defined: -snapshot-cuont")
	}
	w.site(good + "api: {extraArgs: {event-ttl: 2h}}\n")
	w.says("cp1", rig.Up+" --dry-run", "+    - --event-ttl=2h")

	// These pass as flags, and end the program once it runs.
	for _, bad := range []string{
		"api: {extraArgs: {audit-policy-file: /missing}}\n",
		"etcd: {extraArgs: {heartbeat-interval: \"5000\"}}\n",
	} {
		w.site(good + bad)
		tried := 0
		for _, j := range w.startAll(rig.Up, planes...) {
			j.fails("correct cluster.yaml")
			if strings.Contains(j.output(), "is crash-looping") {
				tried++
			}
			if strings.Contains(j.output(), "kube-apiserver is crash-looping;") {
				w.printsAsRunbook(j.output(), "A failed settings change", 1)
			}
		}
		if tried != 1 {
			w.Errorf("%d servers tried %s", tried, bad)
		}
		w.all("not grep -rE 'audit-policy-file|heartbeat-interval' /etc/kubernetes /etc/systemd/system", planes...)
		w.healthy()
	}

	w.Log("an API server that is ready on an empty part of etcd is not healthy")
	w.site(good + "api: {extraArgs: {etcd-prefix: /other}}\n")
	w.refuses("cp1", rig.Up, "api.extraArgs.etcd-prefix cannot change")
	w.site(good + "kubeadm: {patches: [{target: kube-apiserver, patch: " +
		"{spec: {containers: [{name: kube-apiserver, args: [--etcd-prefix=/other]}]}}}]}\n")
	w.refuses("cp1", rig.Up, "does not find the cluster's objects", "back on its previous settings")
	w.refuses("cp2", rig.Up, "failed on cp1")
	w.healthy()
	w.site(good)
}

func (w *world) falseHealth() {
	w.sh("cp1", "kubectl -n kube-system set image ds/kube-proxy kube-proxy=example.com/other:v1")
	w.refuses("cp1", "nodeinstall status", "the pods of DaemonSet kube-proxy were edited")
	w.all(rig.Up, "cp1") // Only a node with the newest kit may change the cluster's objects.
	w.sh("cp1", repair)

	w.sh("cp2", "mkdir -p /var/backups/kubeferry; mount -t tmpfs -o ro none /var/backups/kubeferry")
	w.refuses("cp2", "systemctl start kubeferry-backup.service", "failed")
	w.refuses("cp2", "nodeinstall status", "kubeferry-backup.service failed")
	w.sh("cp2", "umount /var/backups/kubeferry; "+repair)

	const dropIn = "/etc/systemd/system/kubelet.service.d/site.conf"
	w.sh("w1", "mkdir -p $(dirname "+dropIn+`); printf '[Service]\nExecStart=\nExecStart=/bin/true\n' >`+dropIn)
	w.refuses("w1", "systemctl daemon-reload; nodeinstall status", dropIn+" replaces the command of kubelet.service")
	w.sh("w1", "rm "+dropIn+"; systemctl daemon-reload")
	w.healthy()
}

func (w *world) damagedRecords() {
	w.sh("cp3", "cd /var/lib/kubeferry; truncate -s 40 state.json ledger.json node.kit")
	w.refuses("cp3", "nodeinstall status", "nodeinstall repair")
	w.sh("cp3", "nodeinstall etcd backup; nodeinstall support -o /tmp/support.tar.gz")
	w.printsAsRunbook(w.sh("cp3", repair), "Damaged node records", 1)

	w.sh("w1", "cd /var/lib/kubeferry; rm -r state.json ledger.json node.kit spare")
	w.refuses("w1", "nodeinstall status", "nodeinstall repair --kit")
	w.sh("w1", "nodeinstall support -o /tmp/support.tar.gz; "+w.doc("sudo nodeinstall repair --kit site/kits"))
	w.healthy()

	w.refuses("cp2", "rm -r /var/lib/kubeferry; nodeinstall status", "nodeinstall up BUNDLE")
	w.refuses("cp2", "nodeinstall up k8s-old.tar --kit site/kits", "this node runs another kubelet")
	w.printsAsRunbook(w.sh("cp2", rig.Up), "Damaged node records", 2)
	w.printsAsRunbook(w.until("cp2", "nodeinstall status"), "Runbooks", 1)
	w.healthy()
}

// lostEtcdData takes a member's data away, and boots it.
func (w *world) lostEtcdData(host string) {
	w.sh(host, "systemctl stop etcd; rm -r /var/lib/etcd/member")
	w.must(w.lab.Host(host).PowerCut())
	w.must(w.lab.Host(host).Boot(w.Context()))
	w.until(host, "journalctl -u etcd | grep 'etcd has no data'")
	w.sh(host, "test ! -e /var/lib/etcd/member")
	const runbook = "etcd's data is lost or corrupt"
	w.printsAsRunbook(w.refuses(host, w.doc(etcdStatus), "etcd on "+host, "nodeinstall repair"), runbook, 1)
	w.printsAsRunbook(w.sh(host, w.doc(repair)), runbook, 2)
	w.healthy()
}

func (w *world) lostDisk() {
	w.lostEtcdData("cp2")

	w.sh("cp3", "systemctl stop etcd; dd if=/dev/urandom of=/var/lib/etcd/member/snap/db bs=4k count=64 conv=notrunc")
	w.refuses("cp1", "nodeinstall status", "etcd on cp3")
	w.says("cp3", repair, "etcd cannot start on its data", "etcd's old data is now in")
	w.healthy()
}

func (w *world) fullEtcd() {
	good := w.desk("cat cluster.yaml")
	quota := func(bytes int) {
		w.site(good + fmt.Sprintf("etcd: {extraArgs: {quota-backend-bytes: \"%d\"}}\n", bytes))
		w.printsAsRunbook(w.all(rig.Up, planes...)["cp1"].output(), "A full etcd", 2)
	}
	fill := func(key string) {
		w.says("cp1", `head -c 700000 /dev/urandom | base64 -w0 >/tmp/value
i=0; while `+etcdctl+`put `+key+` </tmp/value >/dev/null; do i=$((i+1)); done`, "database space exceeded")
		w.refuses("cp2", "nodeinstall status", "NOSPACE", "nodeinstall etcd defrag")
	}
	quota(48 << 20)
	fill("/history")
	w.refuses("cp3", "nodeinstall check --timeout 2s", "NOSPACE")
	w.printsAsRunbook(w.sh("cp2", w.doc("sudo nodeinstall etcd defrag")), "A full etcd", 1)
	w.sh("cp1", etcdctl+"del /history; kubectl create configmap after-defrag")

	// Until the live data alone fills it, a defragmentation still finds free pages.
	for round := 0; ; round++ {
		fill(fmt.Sprintf("/live/%d-$i", round))
		defrag := w.start("cp2", "nodeinstall etcd defrag")
		if <-defrag.done; defrag.err != nil || round == 3 {
			defrag.fails("still full of live data", "quota-backend-bytes")
			break
		}
	}
	quota(1 << 30)
	w.sh("cp1", etcdctl+"del --prefix /live/; nodeinstall etcd defrag")
	w.healthy()
}

func (w *world) lostSiteFolder() {
	w.sh("cp1", "nodeinstall etcd backup -o /root/dc1.backup")
	w.must(w.fetch("cp1", "/root/dc1.backup", "dc1.backup"))
	w.desk("rm -r site cluster.yaml")
	w.printsAsRunbook(w.desk(w.doc("nodeinstall site recover dc1.backup -o site")), "A lost site folder", 1)
	w.desk("cp site/cluster.yaml cluster.yaml")
	w.all(rig.Up)
	w.healthy()
}

func (w *world) shutDownAndStart() {
	w.printsAsRunbook(w.sh("cp1", w.doc("sudo nodeinstall etcd backup")), "Shut down", 1)
	for _, hosts := range [][]string{{"w1"}, planes} {
		for _, j := range w.startAll(w.doc("sudo systemctl poweroff"), hosts...) {
			<-j.done // The shutdown may end the command too.
		}
		for _, host := range hosts {
			w.eventually(host+" powering off", func() error { return w.isOff(host) })
		}
	}
	for _, host := range []string{"w1", "cp3", "cp1", "cp2"} {
		w.must(w.lab.Host(host).Boot(w.Context()))
	}
	w.check("cp1", 4)
	w.healthy()
}

func (w *world) isOff(host string) error {
	if w.lab.Host(host).Running() {
		return errors.New("it is running")
	}
	return nil
}

func (w *world) lostQuorum() {
	w.says("cp3", "nodeinstall etcd recover --yes", "nothing to change")
	w.must(w.lab.Host("cp1").PowerCut())
	w.all("systemctl stop etcd; rm -r /var/lib/etcd/member", "cp2")
	w.printsAsRunbook(w.refuses("cp3", etcdStatus, "nodeinstall etcd recover` on cp3"), "A lost quorum", 1)
	w.refuses("cp2", repair+" --timeout 5s", "nodeinstall etcd recover` on cp3")
	w.refuses("cp3", "nodeinstall etcd recover --yes", "etcd does not run on cp2", "--without cp2")
	w.sh("cp3", w.doc("sudo nodeinstall etcd recover --yes --without cp2"))
	w.sh("cp2", repair)

	w.Log("a member that was given up for lost comes back with the old cluster's data")
	w.must(w.lab.Host("cp1").Boot(w.Context()))
	w.until("cp1", "nodeinstall etcd status 2>&1 | grep 'which has replaced it'")
	w.printsAsRunbook(w.sh("cp1", repair), "A lost quorum", 3)
	w.healthy()
}

// oldMajorityReturns must not form its old quorum, over which the API servers would spread their writes.
func (w *world) oldMajorityReturns() {
	old := []string{"cp1", "cp2"}
	for _, host := range old {
		w.must(w.lab.Host(host).PowerCut())
	}
	w.printsAsRunbook(w.sh("cp3", w.doc("sudo nodeinstall etcd recover --yes")), "A lost quorum", 2)
	writes := w.startWriter("cp3")
	for _, host := range old {
		w.must(w.lab.Host(host).Boot(w.Context()))
	}
	for _, host := range old {
		w.until(host, "journalctl -b -u kubeferry-agent | grep 'stopping etcd'")
		w.refuses(host, "systemctl start etcd", "etcd.service")
		w.sh(host, "not pgrep -x etcd")
	}
	for _, host := range old {
		w.says(host, repair, "which has replaced it")
	}
	writes.finish()
	writes.verify("cp1")
	w.healthy()
}

// twoMembersWiped must not start a second cluster beside the first member's data.
func (w *world) twoMembersWiped() {
	w.must(w.lab.Host("cp1").PowerCut())
	w.all(reset, "cp2", "cp3")
	jobs := w.startAll(rig.Up, "cp2", "cp3")
	jobs["cp2"].prints("cp1 may still hold its data")
	w.must(w.lab.Host("cp1").Boot(w.Context()))
	jobs["cp3"].prints("nodeinstall etcd recover` on cp1")
	w.sh("cp1", "nodeinstall etcd recover --yes")
	w.waitAll(jobs)
	w.healthy()
}

// replaceControlPlane has cp4 take the place and the address of cp3.
func (w *world) replaceControlPlane() {
	w.sh("cp1", w.doc("sudo nodeinstall remove cp3 --yes"))
	w.until("cp3", "not systemctl is-active kubelet")
	w.refuses("cp3", "nodeinstall status", "was removed from the cluster")
	w.sh("cp3", reset+"; hostname cp4")
	w.site(strings.ReplaceAll(w.desk("cat cluster.yaml"), "cp3", "cp4"))
	w.sh("cp3", rig.Up)
	w.says("cp3", "nodeinstall remove cp3 --yes; nodeinstall etcd status", "nothing to change", "\ncp4 ")
	w.healthy()
}

func (w *world) removedWorkerStaysOut() {
	w.must(w.lab.Host("w1").PowerCut())
	w.until("cp1", "kubectl get node w1 | grep NotReady")
	w.sh("cp1", "nodeinstall remove w1 --yes")
	w.must(w.lab.Host("w1").Boot(w.Context()))
	w.until("w1", "test ! -e /etc/systemd/system/multi-user.target.wants/kubelet.service")
	w.until("cp1", "kubectl get nodes >/tmp/nodes; not grep w1 /tmp/nodes")
	w.sh("w1", "rm /var/lib/kubeferry/ledger.json; "+reset+"; test ! -e /usr/local/bin/kubelet; "+rig.Up)
	w.check("cp1", 4)
	w.healthy()
}
