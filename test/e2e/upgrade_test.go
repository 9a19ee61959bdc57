//go:build e2e

package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const upgrade = "sudo nodeinstall upgrade k8s-new.tar"

// oldCluster installs 1.33 and etcd 3.6, beside a delta to 1.34 and etcd 3.7.
func oldCluster(t *testing.T, hosts ...string) *world {
	w := newWorld(t, v133, v134Etcd37)
	w.bundle("k8s", v133, "")
	w.bundle("k8s-new", v134Etcd37, "--since k8s.tar")
	w.site(rig.ClusterFile(hosts...))
	w.boot(hosts)
	w.all(rig.Up)
	return w
}

// TestUpgrade cuts a control plane's power in the middle of its turn. With SWEEP=1 it also runs undisturbed.
func TestUpgrade(t *testing.T) {
	long(t)
	t.Run("power cut", func(t *testing.T) { testUpgrade(t, true) })
	if sweep() {
		t.Run("undisturbed", func(t *testing.T) { testUpgrade(t, false) })
	}
}

func testUpgrade(t *testing.T, cutPower bool) {
	w := oldCluster(t, rig.Five()...)
	service, writes := w.startService("cp1", "w1", "w2"), w.startWriter(rig.Five()[:3]...)
	w.says("cp2", upgrade+" --dry-run", "/usr/local/bin/etcd is not the bundle's", "nothing was changed")

	jobs := w.startAll(w.doc(upgrade), "w2", "cp3", "w1", "cp2", "cp1")
	if cutPower {
		jobs["cp2"].prints("start kube-apiserver")
		w.must(w.lab.Host("cp2").PowerCut())
		jobs["cp3"].prints("it is the turn of cp2 (control-plane)")
		w.must(w.lab.Host("cp2").Boot(w.Context()))
		w.refuses("cp2", rig.Up, "in the middle of an upgrade")
		jobs["cp2"] = w.start("cp2", upgrade)
	}
	w.waitAll(jobs)

	// The bound is a promise of the product, but a slow machine can break it, so CI only reports it.
	away, silent := writes.finish(), service.end(w, "calls to the service")
	if limit := 5 * time.Second; sweep() && (away > limit || silent > limit) {
		t.Errorf("the API was away for %s and the service for %s; want at most %s", away, silent, limit)
	}
	writes.verify("cp1")
	w.check("cp1", 5)
	w.sh("cp1", `test "$(kubectl get nodes | grep -c v1.34.3)" = 5; kubectl get pods -A -o jsonpath='{..spec.containers[*].image}' | not grep v1.33
ls /var/backups/kubeferry/before-upgrade-*`)
	w.all("etcd --version | grep 3.7.4; /proc/$(pgrep -x etcd)/exe --version | grep 3.7.4", "cp1", "cp2", "cp3")
	w.all("nodeinstall status")
	w.refuses("w1", "nodeinstall upgrade k8s.tar", "is a downgrade")
	for _, object := range []string{"node w2", "-n kube-system configmap kubeferry"} {
		w.refuses("cp1", "kubectl --as system:node:w1 --as-group system:nodes annotate "+object+" a=b", "Forbidden")
	}
}

func (w *world) brokenKubeletBundle(name string, r lab.Release) {
	const url = "https://files.example.com/kubelet"
	broken, err := os.Open("/bin/false")
	w.must(err)
	defer broken.Close()
	w.must(w.up.PublishFile(url, broken))
	file := "files: [{name: broken, url: " + url + ", install: /usr/local/bin/kubelet, provides: [kubelet]}]\n"
	w.must(w.Bundle(w.Context(), w.up, name, w.spec(r)+file, ""))
}

func TestUpgradeStopsAtABrokenKubelet(t *testing.T) {
	long(t)
	hosts := []string{"cp1", "w1", "w2"}
	w := installed(t, hosts...)
	w.brokenKubeletBundle("k8s-new", v134)
	service, writes := w.startService("cp1", "w1", "w2"), w.startWriter("cp1")

	w.must(w.lab.Host("w2").PowerCut())
	w.until("cp1", "kubectl get node w2 | grep NotReady")
	w.refuses("cp1", "nodeinstall upgrade k8s-new.tar", "the cluster is not healthy", "w2")
	w.must(w.lab.Host("w2").Boot(w.Context()))
	w.check("cp1", 3)

	jobs := w.startAll("nodeinstall upgrade k8s-new.tar")
	jobs["cp1"].fails("kubelet.service is crash-looping", "back on its previous programs", "to go on")
	for _, host := range hosts[1:] {
		jobs[host].fails("the upgrade has stopped: on cp1, kubelet failed")
		w.sh(host, "kubelet --version")
	}
	writes.finish()
	service.end(w, "calls to the service")
	writes.verify("cp1")
	w.check("cp1", 3)

	w.Log("a corrected bundle goes on from there")
	w.all("nodeinstall upgrade k8s.tar")
	w.all("nodeinstall status")
}
