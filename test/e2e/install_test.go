//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// noRestarts fails, listing the pods, if any container has run twice.
const noRestarts = `kubectl get pods -A -o wide
test -z "$(kubectl get pods -A -o jsonpath='{..restartCount}' | tr -d '0 ')"`

// callAcross has a pod on one node call a pod on another by its service's name.
func (w *world) callAcross(from, to string) {
	w.Helper()
	const on = "cp1"
	w.sh(on, fmt.Sprintf(`kubectl run web --image=%s --port=8080 --expose --overrides='{"spec":{"nodeName":"%s"}}' -- serve
kubectl wait --for=condition=Ready pod/web --timeout=3m`, lab.WorkloadImage, to))
	w.sh(on, fmt.Sprintf(`kubectl run caller --image=%s --overrides='{"spec":{"nodeName":"%s"}}' -- serve
kubectl wait --for=condition=Ready pod/caller --timeout=3m`, lab.WorkloadImage, from))
	w.contains(w.until(on, "kubectl exec caller -- /workload get http://web.default.svc.cluster.local:8080"), "web")
}

func fiveNodes(t *testing.T, r lab.Release) *world {
	w := newWorld(t, r)
	w.bundle("k8s", r, "")
	w.site(rig.ClusterFile(rig.Five()...))
	w.boot(rig.Five())
	w.all(`test -z "$(ip route show default)"; not grep nameserver /etc/resolv.conf`)

	workers := w.startAll(w.doc(rig.Up), "w1", "w2")
	workers["w1"].prints("cp1 (10.77.0.11:6443): not started")
	w.all(rig.Up, "cp3", "cp2", "cp1")
	w.waitAll(workers)
	w.check("cp1", 5)
	w.callAcross("w1", "w2")
	w.sh("cp1", noRestarts)
	w.says("cp2", "kubectl version", "Server Version: "+strings.TrimSpace(w.desk("sed -n 's/^kubernetes: //p' k8s.yaml")))
	return w
}

// TestFiveNodes runs the default release's minor version under `make e2e-full`.
// A new machine takes six minutes to compile that, so `make e2e` takes one that comes built.
func TestFiveNodes(t *testing.T) {
	release := v136
	if testing.Short() {
		release = v134
	}
	w := fiveNodes(t, release)

	w.Log("a second run changes nothing, and a node has only what its roles need")
	for _, host := range rig.Five() {
		w.says(host, rig.Up, "nothing to change")
	}
	w.sh("w1", `ls /usr/local/bin/etcd /usr/local/bin/kubeadm 2>/dev/null | not grep .
crictl images | not grep kube-apiserver
test "$(ls /etc/kubernetes/pki)" = ca.crt
test "$(tar -tf site/kits/w1.kit | xargs)" = \
  "ca.crt cluster.yaml kit.json kubelet-server.crt kubelet-server.key kubelet.crt kubelet.key"`)

	w.Log("the API takes writes with any one control plane off")
	for i, off := range planes {
		w.must(w.lab.Host(off).PowerCut())
		w.until(planes[(i+1)%3], "kubectl --request-timeout=5s create configmap without-"+off+" --dry-run=client -o yaml | kubectl --request-timeout=5s apply --validate=false -f -")
		w.until("w1", "crictl info >/dev/null; nodeinstall status --json | grep -q '\"health\": \\[\\]'")
		w.must(w.lab.Host(off).Boot(w.Context()))
		w.until(off, "kubectl --server https://127.0.0.1:6443 get --raw /readyz")
	}

	w.Log("the cluster returns by itself after a power cut that empties unsynced files, with no media")
	w.all("truncate -s 0 /var/lib/cni/flannel/* /var/lib/cni/networks/cbr0/10.*", "w1", "w2")
	for _, h := range w.lab.Hosts() {
		w.must(h.EjectMedia())
		w.must(h.PowerCut())
	}
	for _, h := range w.lab.Hosts() {
		w.must(h.Boot(w.Context()))
	}
	w.until("cp1", "test ! -e k8s.tar; kubectl exec caller -- /workload get http://web:8080")
	w.all("find /var/lib/cni/networks -name '10.*' -empty | not grep .", "w1", "w2")
	w.check("cp1", 5)

	w.Log("drift is found and mended, still with no media")
	w.until("w2", w.doc("sudo nodeinstall status"))
	for damage, finding := range map[string]string{
		"cp /bin/true /usr/local/bin/new; mv /usr/local/bin/new /usr/local/bin/kubelet": "/usr/local/bin/kubelet is not the bundle's",
		"sed -i s/RestartSec=1/RestartSec=9/ /etc/systemd/system/containerd.service":    "containerd.service differs",
		"crictl rmi " + lab.WorkloadImage:                                               "image " + lab.WorkloadImage + " is missing",
	} {
		w.sh("w2", damage)
		w.refuses("w2", "nodeinstall status", finding)
		w.sh("w2", w.doc("sudo nodeinstall repair"))
		w.says("w2", "nodeinstall status", "none")
	}
}
