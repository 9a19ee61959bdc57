//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

func TestExpiredCertificates(t *testing.T) {
	long(t)
	hosts := []string{"cp1", "cp2", "cp3", "w1"}
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.boot(hosts)
	short := rig.ClusterFile(hosts...) + "certificates: {validity: 3m}\n"
	w.site(short)
	w.all(rig.Up)
	w.sh("cp1", "kubectl create configmap before")
	w.says("cp1", "nodeinstall certs check --within 0s", "apiserver-etcd-client", "etcd/peer")
	w.refuses("cp1", w.doc("sudo nodeinstall certs check"), "a certificate expires within")
	w.must(w.lab.Host("w1").PowerCut())

	w.until("cp1", "nodeinstall certs check | grep 'etcd/peer .*expired'")
	w.all("systemctl stop kubelet etcd; crictl rmp -fa >/dev/null; systemctl stop containerd", planes...)
	w.refuses("cp1", "nodeinstall certs check --within 0s", "expired")
	w.says("cp1", w.doc("sudo nodeinstall certs renew"), "the cluster is not back yet")
	w.all("nodeinstall certs renew", "cp2", "cp3")
	w.until("cp1", "kubectl get configmap before")
	w.all("nodeinstall certs check --within 0s", planes...)

	w.Log("a worker that was off returns with a reissued kit")
	w.must(w.lab.Host("w1").Boot(w.Context()))
	w.site(rig.ClusterFile(hosts...))
	w.sh("w1", w.doc("sudo nodeinstall certs renew --kit site/kits"))
	w.check("cp1", 4)
	w.says("cp1", "systemctl start kubeferry-renew.service; systemctl is-active kubeferry-renew.timer", "active")
}

func (w *world) rotateCA(writes *writer) {
	w.desk("cp site/admin.kubeconfig old.kubeconfig")
	w.sh("cp1", "cp -r /etc/kubernetes/pki/etcd /root/old-etcd")
	advance, take := w.doc("nodeinstall certs rotate-ca --site site"), w.doc("sudo nodeinstall certs rotate-ca --kit site/kits")
	for stage := 1; stage <= 3; stage++ {
		w.desk(advance)
		w.desk(fmt.Sprintf("%s --stage %d", advance, stage)) // Repeating a stage changes nothing.
		if stage == 1 {
			w.all(take, planes...)
			w.desk("cp -r site ahead; nodeinstall certs rotate-ca --site ahead")
			w.refuses("cp1", "nodeinstall certs rotate-ca --kit ahead/kits", "w1 did not finish the previous stage")
			w.all(take, "w1")
			continue
		}
		writes.renew()
		w.all(take)
	}
	w.check("cp1", 4)
	for _, host := range planes {
		server := " --server https://" + w.lab.Host(host).Address + ":6443"
		w.refuses("cp1", "cp old.kubeconfig /tmp/old; kubectl --kubeconfig /tmp/old config unset clusters.lab.certificate-authority-data; kubectl --kubeconfig /tmp/old --certificate-authority site/ca.crt"+server+" get --raw /api", "logged in")
		w.sh("cp1", "kubectl --kubeconfig site/admin.kubeconfig"+server+" get nodes")
	}
	const health = "etcdctl --endpoints https://10.77.0.12:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt endpoint health"
	w.refuses("cp1",
		health+" --command-timeout 2s --cert /root/old-etcd/peer.crt --key /root/old-etcd/peer.key", "unhealthy")
	w.sh("cp1", health+" --cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key")

}

func (w *world) restoreAfterLosingEveryMember(writes *writer) {
	w.sh("cp1", "kubectl create secret generic kept --from-literal=k=before")
	w.sh("cp2", "for i in 1 2 3 4 5 6 7 8; do systemctl reset-failed; systemctl start kubeferry-backup.service; done")
	w.says("cp2", "ls /var/backups/kubeferry/etcd-* | wc -l", "7")
	w.sh("cp2", w.doc("sudo nodeinstall etcd backup -o /root/dc1.backup"))
	w.must(w.fetch("cp2", "/root/dc1.backup", "dc1.backup"))
	w.sh("cp1", "kubectl create configmap after")
	w.desk(`head -c 200000 dc1.backup >short.backup; LC_ALL=C sed '0,/"site": "./s//"site": "!/' dc1.backup >foreign.backup`)
	w.refuses("cp1", "nodeinstall etcd restore short.backup --yes", "it is damaged")
	w.refuses("cp1", "nodeinstall etcd restore foreign.backup --yes", "another cluster's")

	// cp1 and cp2 lose etcd's data, and cp3 is as good as a new host.
	w.all("systemctl stop etcd; rm -r /var/lib/etcd", planes...)
	w.sh("cp3", reset)
	jobs := w.startAll(w.doc("sudo nodeinstall etcd restore dc1.backup --yes"), "cp2", "cp1")
	jobs["cp3"] = w.start("cp3", w.doc("sudo ./nodeinstall etcd restore dc1.backup --yes --bundle k8s.tar --kit site/kits"))
	w.waitAll(jobs)
	w.says("cp3", "kubectl get secret kept -o jsonpath='{.data.k}' | base64 -d", "before")
	w.refuses("cp1", "kubectl get configmap after", "NotFound")
	writes.verify("cp1")
	w.check("cp1", 4)
	w.healthy()
}

// TestRestoreForgetsALaterWorker has the worker's pod range given to another node in the meantime.
func TestRestoreForgetsALaterWorker(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile("cp1", "w1", "w2"))
	w.boot([]string{"cp1", "w1", "w2"})
	w.sh("cp1", rig.Up+"; nodeinstall etcd backup -o /root/dc1.backup")
	w.sh("w1", rig.Up)
	w.callAcross("w1", "w1")
	w.printsAsRunbook(w.sh("cp1", "nodeinstall etcd restore /root/dc1.backup --yes"), "A cluster of one", 1)
	w.refuses("w1", "nodeinstall status", "node w1 is not registered")
	w.sh("w2", rig.Up)
	w.says("w1", rig.Up, "move the pods to the node's new range")
	w.check("cp1", 3)
	w.healthy()
}

func TestEtcdsLogOnAnotherDisk(t *testing.T) {
	long(t)
	const mountLogDisk = "mkdir -p /var/fast /fast; mount --bind /var/fast /fast; "
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile("cp1") + "etcd: {extraArgs: {wal-dir: /fast/wal}}\n")
	w.boot([]string{"cp1"})
	w.sh("cp1", mountLogDisk+rig.Up+"; ls /fast/wal/*.wal; test ! -e /var/lib/etcd/member/wal")
	w.says("cp1", rig.Up, "nothing to change")

	w.sh("cp1", "kubectl create configmap kept; nodeinstall etcd backup -o /root/dc1.backup")
	w.sh("cp1", "kubectl create configmap lost")
	w.says("cp1", "nodeinstall etcd restore /root/dc1.backup --yes", "etcd's log is now in /fast/wal-aside-")
	w.sh("cp1", "kubectl get configmap kept; not kubectl get configmap lost")
	w.healthy()

	w.sh("cp1", reset+"; test ! -e /fast/wal")
}

func TestGrowAndReplace(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.boot([]string{"cp1", "cp2", "cp3", "w1", "w2", "cp4"})
	w.site(rig.ClusterFile("cp1"))
	w.sh("cp1", rig.Up)
	writes := w.startWriter("cp1", "cp2")

	w.must(w.Write("cluster.yaml", rig.ClusterFile(rig.Five()...)))
	w.desk(w.doc("nodeinstall site create cluster.yaml -o site"))
	w.all(rig.Up, rig.Five()[1:]...)
	w.until("cp1", "grep 10.77.0.13 /etc/kubernetes/balancer.json; grep 10.77.0.13:2379 /etc/kubernetes/manifests/kube-apiserver.yaml")
	w.check("cp2", 5)

	w.must(w.lab.Host("cp3").PowerCut())
	w.refuses("cp1", "nodeinstall remove cp2 --yes", "would break etcd's quorum")
	w.refuses("cp1", "nodeinstall remove cp9 --yes", `no node "cp9"`)
	w.until("cp1", "kubectl get node cp3 | grep NotReady")
	const runbook = "The whole host is lost"
	w.printsAsRunbook(w.sh("cp1", w.doc("sudo nodeinstall remove cp3 --yes")), runbook, 1)
	w.site(rig.ClusterFile("cp1", "cp2", "-", "w1", "w2", "cp4"))
	w.printsAsRunbook(w.sh("cp4", rig.Up), runbook, 2)
	for _, host := range []string{"cp1", "cp2", "w1", "w2"} {
		w.until(host, "grep 10.77.0.16 /etc/kubernetes/balancer.json; not grep -r 10.77.0.13 /etc/kubernetes/balancer.json /etc/kubernetes/manifests")
	}
	w.check("cp4", 5)
	w.printsAsRunbook(w.sh("cp4", "nodeinstall check"), runbook, 3)

	w.Log("a live worker leaves, and a wiped control plane returns under its old name")
	w.sh("cp4", "nodeinstall remove w2 --yes")
	w.sh("cp2", reset)
	w.all(rig.Up, "cp2")
	writes.finish()
	writes.verify("cp2")
	w.check("cp2", 4)
	members := w.sh("cp2", "cd /etc/kubernetes/pki/etcd; etcdctl --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert peer.crt --key peer.key member list")
	if strings.Count(members, "started") != 3 || strings.Count(members, "false") != 3 {
		t.Errorf("want three voters, got:\n%s", members)
	}
}
