//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// bundleWithExtras is bundle with some of the catalog's extras, which the lab builds on first use.
func (w *world) bundleWithExtras(name string, r lab.Release, extras ...string) {
	w.Helper()
	line, err := w.up.PublishExtras(w.Context(), extras...)
	w.must(err)
	w.must(w.Bundle(w.Context(), w.up, name, w.spec(r)+line, ""))
	if name == "k8s" {
		w.desk("tar -xf k8s.tar nodeinstall")
	}
}

// createObjects gives some YAML to the cluster.
func (w *world) createObjects(text string) {
	w.Helper()
	w.sh("cp1", "kubectl create -f - <<'END'\n"+text+"\nEND")
}

func topAnswers(w *world) {
	command := "kubectl -n kube-system get deployment metrics-server -o jsonpath='{..command}'"
	w.says("cp1", command, "--kubelet-certificate-authority=", "address-types=InternalIP")
	w.sh("cp1", command+" | not grep insecure")
	w.contains(w.until("cp1", "test $(kubectl top nodes | grep -c Mi) = 5; "+w.doc("kubectl top nodes")), rig.Five()...)
	w.until("cp1", w.doc("kubectl top pods -A")+" | grep coredns")
}

// volumePod names no class, and is not root. Its shell is in the extra's own helper image.
const volumePod = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: notes}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: notes}
spec:
  nodeSelector: {kubernetes.io/hostname: w1}
  terminationGracePeriodSeconds: 0
  securityContext: {runAsUser: 1000}
  containers:
    - name: notes
      image: %s
      command: [sh, -c, 'trap exit TERM; sleep 3600 & wait']
      volumeMounts: [{name: data, mountPath: /data}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: notes}}]`

func volumeSurvivesAReboot(w *world) {
	const folder = "/var/lib/local-volumes"
	images, err := catalog.ExtraImages(catalog.LocalVolumes)
	w.must(err)
	helper := images[len(images)-1]
	w.says("cp1", "kubectl get storageclass", "local-volumes (default)")
	w.createObjects(fmt.Sprintf(volumePod, helper.Expand(helper.Image)))
	w.sh("cp1", "kubectl wait --for=condition=Ready pod/notes --timeout=3m")
	note := rand.Text()
	w.sh("cp1", "kubectl exec notes -- sh -c 'echo "+note+" >/data/note'")

	w.must(w.lab.Host("w1").Reboot(w.Context()))
	w.contains(w.until("cp1", "kubectl exec notes -- cat /data/note"), note)
	w.says("w1", "cat "+folder+"/*_default_notes/note; stat -c mode=%a "+folder, note, "mode=700")

	w.sh("cp1", "kubectl delete pod/notes pvc/notes")
	w.until("w1", "ls "+folder+" | not grep _default_notes")
	w.healthy()
}

const denyAll = `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all, namespace: default}
spec: {podSelector: {}, policyTypes: [Ingress, Egress]}`

func ignoredPolicyFailsCheck(w *world) {
	w.createObjects(denyAll)
	out, err := w.try("cp1", "nodeinstall check")
	w.sh("cp1", "kubectl delete networkpolicy deny-all")
	if err == nil {
		w.Fatalf("`check` passed with a policy that nothing enforces:\n%s", out)
	}
	w.contains(out, "NetworkPolicies are not enforced", "has 1, such as default/deny-all", "add network-policies")
	w.sh("cp1", "kubectl get networkpolicy -A -l kubeferry.io/check -o name | not grep .")
	w.says("cp1", "nodeinstall check", "ok     metrics-server", "ok     local-volumes")
}
