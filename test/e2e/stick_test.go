//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const (
	clusterStatus = "sudo nodeinstall cluster status"
	clusterLoad   = "sudo nodeinstall cluster load apps.tar"
	trustRelease  = "trust: {keys: [release.pub]}\n"
	shopImage     = "registry.example.com/lab/shop:latest"
)

const shopDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: shop, image: "` + shopImage + `", args: [serve]}]
`

// stickWorld has a signed k8s.tar, and apps.tar with an image that no other bundle has.
func stickWorld(t *testing.T, releases ...lab.Release) *world {
	w := newWorld(t, releases...)
	w.desk("bundle keygen -o release")
	w.bundle("k8s", releases[0], "--key release.key")
	w.bundleShop("--key release.key")
	return w
}

func (w *world) bundleShop(flags string) {
	w.must(w.up.Pad(w.Context(), shopImage, lab.WorkloadImage, 4<<20))
	w.must(w.Write("shop.yaml", shopDeployment))
	const apps = "apiVersion: kubeferry/v1\nkind: Bundle\nname: apps\naddons: [{name: shop, manifests: [shop.yaml]}]\n"
	w.must(w.Bundle(w.Context(), w.up, "apps", apps, flags))
}

// carryTo leaves the bundles on one host alone. The others still see nodeinstall and the kits.
func (w *world) carryTo(host string) {
	w.sh(host, "cp *.tar /root; ln -s /media/usb/site /media/usb/nodeinstall /root")
	w.desk("rm *.tar")
	w.all("not pgrep sshd")
}

// onStick runs commands where the bundles are.
func onStick(commands string) string { return "cd /root; " + commands }

func join(host string) string { return "sudo ./nodeinstall up --kit site/kits/" + host + ".kit" }

// installFromOneStick has the first host install from the bundle, and the others from the cluster.
func (w *world) installFromOneStick(hosts ...string) {
	w.carryTo(hosts[0])
	jobs := map[string]*job{hosts[0]: w.start(hosts[0], onStick(rig.Up))}
	for _, host := range hosts[1:] {
		jobs[host] = w.start(host, join(host))
	}
	w.waitAll(jobs)
}

// runAlways has a node pull an image for a pod, whether it has it or not.
func (w *world) runAlways(pod, image, node string) {
	w.Helper()
	w.sh("cp1", fmt.Sprintf(`kubectl run %[1]s --image=%[2]s --image-pull-policy=Always \
  --overrides='{"spec":{"nodeName":"%[3]s","terminationGracePeriodSeconds":1}}' -- serve
kubectl wait --for=condition=Ready pod/%[1]s --timeout=3m`, pod, image, node))
}

func TestOneStick(t *testing.T) {
	w := stickWorld(t, v134)
	w.must(w.Bundle(w.Context(), w.up, "unsigned", "apiVersion: kubeferry/v1\nkind: Bundle\nname: unsigned\n"+
		"images: ["+lab.WorkloadImage+"]\n", ""))
	w.site(rig.ClusterFile("cp1", "w1") + trustRelease)
	w.boot([]string{"cp1", "w1", "w2"})
	w.installFromOneStick("cp1", "w1")

	w.part("load", loadFromOnePlane)
	w.part("join", joinWithAKit)
	w.part("pull", pullBundledImages)
	w.part("apply", applyKits)
	w.part("identities", identities)
	if testing.Short() { // `make e2e-full` runs the rest.
		return
	}
	w.part("repair from peers", repairFromPeers)
	w.part("blocked port", blockedPort)
	w.part("idle agents", idleAgents)
	w.part("unload with a node off", unloadWithANodeOff)
	w.part("removed node", removedNode)
}

func loadFromOnePlane(w *world) {
	w.refuses("cp1", onStick("nodeinstall cluster load unsigned.tar"), "trust.keys refuses")
	w.refuses("w1", "nodeinstall cluster status", "w1 is not a control plane")
	w.says("cp1", onStick(clusterLoad+" --dry-run"), "2. w1: take the images", "nothing was changed")

	w.Log("the work goes on without the command that started it")
	first := w.start("cp1", onStick(w.doc(clusterLoad)))
	first.prints("w1: ")
	first.kill()
	w.says("cp1", w.doc("sudo nodeinstall cluster wait"), "cp1, w1: done", "cluster load apps: done")
	w.sh("cp1", "kubectl rollout status deploy/shop --timeout=5s")
	w.says("w1", "crictl images", "lab/shop")
}

func joinWithAKit(w *world) {
	w.site(rig.ClusterFile("cp1", "w1", "w2") + trustRelease)
	w.sh("w2", "ls *.tar /root/*.tar 2>/dev/null | not grep .; "+join("w2"))
	w.says("w2", "nodeinstall apps", "this node has bundle apps")
	w.runAlways("always", shopImage, "w2")
	w.contains(w.until("cp1", w.doc(clusterStatus)), "w2", "v1.34.3", "apps")
}

func pullBundledImages(w *world) {
	digest, err := w.up.Digest(w.Context(), shopImage)
	w.must(err)
	w.sh("w1", "crictl pull "+strings.TrimSuffix(shopImage, ":latest")+"@"+digest)
	w.Log("a deleted image comes back, and so does one that only a control plane has")
	w.sh("w1", "crictl rmi "+lab.WorkloadImage+"; crictl pull "+lab.WorkloadImage+"; nodeinstall repair")
	w.sh("w1", "crictl pull registry.k8s.io/kube-scheduler:v1.34.3")
	w.refuses("w1", "crictl pull registry.example.com/lab/absent:1", "not in any bundle")

	w.Log("an application's images can be left to their first use")
	w.sh("cp1", "kubectl delete pod always; cd /root; nodeinstall cluster unload apps")
	w.sh("cp1", onStick(w.doc(clusterLoad+" --pull-on-use")))
	idle := "w1"
	if strings.Contains(w.sh("cp1", "kubectl get pods -l app=shop -o wide"), " w1 ") {
		idle = "w2"
	}
	w.sh(idle, "crictl images | not grep lab/shop")
	w.runAlways("first-use", shopImage, idle)
	w.sh("cp1", "kubectl delete pod first-use")
}

// damageBlob spoils the largest blob of a worker's share without changing its size.
const damageBlob = `printf damage | dd of=/var/lib/kubeferry/blobs/%s bs=1 seek=999 conv=notrunc status=none`

func repairFromPeers(w *world) {
	blob := strings.TrimSpace(w.sh("w1", "ls -S /var/lib/kubeferry/blobs | head -n 1"))
	w.sh("w2", fmt.Sprintf(damageBlob, blob))
	w.refuses("w2", "nodeinstall status", "1 blobs", "run `nodeinstall repair` here")

	w.Log("the peer that it is sent to has wrong bytes too")
	w.sh("w1", fmt.Sprintf(damageBlob, blob))
	w.says("w2", "nodeinstall repair; nodeinstall status", "10.77.0.12 did not send the right bytes")

	w.Log("a control plane repairs itself from the workers")
	w.sh("cp1", fmt.Sprintf(damageBlob, blob))
	w.sh("cp1", "nodeinstall repair; nodeinstall status")
	w.sh("w1", "nodeinstall repair; nodeinstall status")
}

func applyKits(w *world) {
	w.site(rig.ClusterFile("cp1", "w1", "w2") + trustRelease + w.siteMirror())
	w.says("cp1", w.doc("sudo nodeinstall cluster apply site/kits"), "cp1, w1, w2: done")
	w.pullsFromSiteMirror("w2")
	w.all("cmp /var/lib/kubeferry/node.kit site/kits/$(hostname).kit")
	w.until("cp1", "ls /var/lib/kubeferry/handouts | not grep .")
}

func blockedPort(w *world) {
	const rule = "iptables -%s INPUT -p tcp --dport 6445 -j DROP"
	w.sh("w1", fmt.Sprintf(rule, "I"))
	w.says("cp1", "nodeinstall status", "TCP 6445 of w1 cannot be reached")
	w.refuses("cp1", onStick(clusterLoad), "w1 does not answer on TCP 6445", "nothing was changed")
	w.sh("w1", "crictl pull "+lab.WorkloadImage+"; nodeinstall status")
	w.sh("w1", fmt.Sprintf(rule, "D"))
}

// agentsTraffic prints the bytes that the agent has sent on each connection. For etcd's, which ping, it prints KiB.
const agentsTraffic = `ss -HtinpO | grep "pid=$(systemctl show -P MainPID kubeferry-agent)," |
  awk '{ match($0, /bytes_sent:[0-9]*/); n = substr($0, RSTART + 11, RLENGTH - 11)
         print $4, ($5 ~ /:2379$/ ? int(n / 1024) : n) }' | sort | grep .`

// idleAgents spans a renewal of a kubelet's lease and the next, between which a polling agent would make three rounds.
func idleAgents(w *world) {
	const lease = "kubectl -n kube-node-lease get lease w1 -o jsonpath='{.spec.renewTime}'"
	traffic := func() string { return w.until("cp1", agentsTraffic) + w.until("w1", agentsTraffic) }
	w.eventually("agents that send nothing", func() error {
		before, start := traffic(), time.Now()
		for range 2 {
			w.until("cp1", fmt.Sprintf(`test "$(%s)" != %q`, lease, w.sh("cp1", lease)))
		}
		if after := traffic(); after != before {
			return fmt.Errorf("they had sent\n%sand have sent\n%s", before, after)
		}
		w.Logf("in %s, the agents made no request", time.Since(start).Round(time.Second))
		return nil
	})
}

func unloadWithANodeOff(w *world) {
	w.sh("cp1", "kubectl scale deploy/shop --replicas=0; kubectl wait --for=delete pod -l app=shop --timeout=2m")
	w.must(w.lab.Host("w2").PowerCut())
	w.says("cp1", w.doc("sudo nodeinstall cluster unload apps"), "w2: does not answer, and catches up when it returns")
	w.refuses("cp1", clusterStatus, "w2 does not answer on TCP 6445")
	w.must(w.lab.Host("w2").Boot(w.Context()))
	w.until("w2", "nodeinstall apps | not grep 'has bundle apps'")
	w.until("cp1", clusterStatus)
}

// TestOneStickUpgrade cuts the power of the control plane that has the media, in the middle of its own restart.
func TestOneStickUpgrade(t *testing.T) {
	long(t)
	w := stickWorld(t, v133, v134Etcd37)
	w.bundle("k8s-new", v134Etcd37, "--key release.key --since k8s.tar")
	w.site(rig.ClusterFile(rig.Five()...) + trustRelease)
	w.boot(rig.Five())
	w.installFromOneStick(rig.Five()...)
	const command = "sudo nodeinstall cluster upgrade k8s-new.tar"
	w.says("cp1", onStick(command+" --dry-run"), "1. cp1, cp2, cp3: keep a copy", "nothing was changed")

	writes := w.startWriter(planes...)
	w.start("cp1", onStick(w.doc(command))).prints("cp1: [control plane] start kube-apiserver")
	w.must(w.lab.Host("cp1").PowerCut())
	elsewhere := w.start("cp2", "nodeinstall cluster wait")
	elsewhere.prints("cp1: does not answer")
	w.until("cp2", "kubectl get node cp1 | grep NotReady")
	w.must(w.lab.Host("cp1").Boot(w.Context()))
	w.until("cp1", "nodeinstall etcd status")
	w.says("cp1", onStick(command), "cp1, cp2, cp3, w1, w2: done")
	w.contains(elsewhere.wait(), "cluster upgrade lab: done")

	// The bound is a promise of the product, but a slow machine can break it, so only a sweep holds it to that.
	if away, limit := writes.finish(), 5*time.Second; sweep() && away > limit {
		t.Errorf("the API was away for %s; want at most %s", away, limit)
	}
	writes.verify("cp1")
	w.check("cp1", 5)
	w.sh("cp1", `test "$(kubectl get nodes | grep -c ' Ready .*v1.34.3')" = 5`)
	w.says("cp1", onStick(clusterLoad), "cp1, cp2, cp3, w1, w2: done")
	w.sh("cp3", "kubectl rollout status deploy/shop --timeout=5s")
	t.Log(w.until("cp3", clusterStatus))
}

// TestOneStickWithDedicatedEtcd has a node that shares only etcd's CA with the others.
func TestOneStickWithDedicatedEtcd(t *testing.T) {
	long(t)
	hosts := []string{"api1", "e1", "w1"}
	w := stickWorld(t, v134, v134Etcd37)
	w.bundle("k8s-new", v134Etcd37, "--key release.key")
	w.site(rig.ClusterFile(hosts...) + trustRelease)
	w.boot(hosts)
	w.installFromOneStick(hosts...)
	w.says("api1", onStick("nodeinstall cluster upgrade k8s-new.tar"), "api1, e1, w1: done")
	w.sh("e1", "/proc/$(pgrep -x etcd)/exe --version | grep 3.7.4")

	w.Log("a site can switch remote operations off, and only by hand on again")
	w.site(rig.ClusterFile(hosts...) + trustRelease + "remoteOperations: false\n")
	w.says("api1", "nodeinstall cluster apply site/kits", "api1, e1, w1: done")
	w.refuses("api1", onStick(clusterLoad), "remoteOperations: false")
	w.site(rig.ClusterFile(hosts...) + trustRelease)
	w.sh("api1", "nodeinstall up --kit site/kits")
	w.refuses("api1", onStick(clusterLoad), "e1 refuses `cluster` commands", "w1 refuses `cluster` commands")
	w.contains(w.until("api1", clusterStatus), "v3.7.4")
}
