//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const hardenedSettings = `profile: cis
api: {virtualIP: 10.77.0.100, healthPort: 8080}
metrics: {port: 9180}
etcd: {separateEvents: true}
`

const allowAnyPod = "kubectl label namespace default pod-security.kubernetes.io/enforce=privileged"

// TestHardened has five nodes with the profile, the extras and every optional component.
func TestHardened(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundleWithExtras("k8s", v134, catalog.MetricsServer, catalog.LocalVolumes)
	w.site(rig.ClusterFile(rig.Five()...) + hardenedSettings)
	w.boot(rig.Five(), "openssl")
	w.all(rig.Up)
	w.check("cp1", 5)
	w.sh("cp1", allowAnyPod)

	w.part("audit", auditPasses)
	w.part("profile", profileIsInForce)
	w.part("top", topAnswers)
	w.part("identities", identitiesAreNamed)
	w.part("serving certificates", kubeletsAreVerified)
	w.part("health port", healthPortFollowsTheAPIServer)
	w.part("metrics", metricsShowTheNodes)
	w.part("events", eventsAreStoredApart)
	w.part("ignored policy", ignoredPolicyFailsCheck)
	w.part("volume", volumeSurvivesAReboot)
	w.part("broken controls", auditFindsWhatIsBrokenByHand)
	w.part("site settings", siteSettingsReachARunningCluster)
	w.part("bad file", aBadFileIsRolledBack)
	w.part("power cut", virtualIPRidesOutAPowerCut)
	w.part("partition", virtualIPLeavesAHolderThatIsCutOff)
	w.part("lost events", eventsSurviveLostData)
	w.part("backup", backUpBeforeKeyRotation)
	w.part("key rotation", keysAreRotated)
	w.part("restore", restoreAfterKeyRotation)
	w.part("events after the restore", eventsWork)
	w.part("audit after the restore", auditPasses)
	w.part("replaced member", eventsSurviveAReplacedMember)
	w.check("cp1", 5)
}

// TestARunningClusterIsHardenedAndUpgraded starts with neither the profile nor a second etcd.
func TestARunningClusterIsHardenedAndUpgraded(t *testing.T) {
	long(t)
	w := oldCluster(t, four...)
	writes := w.startWriter(planes...)
	w.site(rig.ClusterFile(four...) + hardenedSettings)
	w.all(rig.Up)
	eventsWork(w)
	w.healthy()
	w.all("nodeinstall audit")
	w.all(upgrade)
	eventsWork(w)
	writes.finish()
	writes.verify("cp1")
	w.all("nodeinstall audit")
	w.check("cp1", 4)
	w.healthy()
}

func profileIsInForce(w *world) {
	w.refuses("cp1", "kubectl -n kube-public run unconfined --image="+lab.WorkloadImage, `PodSecurity "restricted`)
	w.sh("cp1", w.doc("kubectl label --dry-run=server --overwrite namespace --all "+
		"pod-security.kubernetes.io/enforce=restricted"))

	w.Log("the audit log names a secret, and does not hold it")
	w.sh("cp1", "kubectl --server https://127.0.0.1:6443 create secret generic audited --from-literal=pin=never-logged")
	w.until("cp1", "grep -q audited /var/log/kubernetes/audit/audit.log")
	w.sh("cp1", `not grep -e never-logged -e "$(printf never-logged | base64)" /var/log/kubernetes/audit/audit.log`)

	w.Log("etcd is not root, and reads a renewed certificate")
	w.all(`test "$(ps -o user= -C etcd | sort -u)" = etcd`, planes...)
	w.sh("cp3", "nodeinstall certs renew; cmp /etc/kubeferry-etcd/server.crt /etc/kubernetes/pki/etcd/server.crt")
	w.healthy()
}

// editCluster replaces some text of the cluster file, and writes new kits.
func (w *world) editCluster(oldNew ...string) {
	w.Helper()
	w.site(strings.NewReplacer(oldNew...).Replace(w.desk("cat cluster.yaml")))
}

func siteSettingsReachARunningCluster(w *world) {
	const (
		fromPod  = "kubectl exec caller -- /workload get http://10.77.0.13:8080/readyz"
		sitePath = "/etc/site/webhook.conf"
	)
	w.callAcross("w1", "w2")
	w.sh("cp1", fromPod)
	token := w.startIssuer()
	w.must(w.Write("audit.yaml", "\ufeffapiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules:\r\n"+
		"  - {level: Metadata, userGroups: [\"oidc:operators\"]}\r\n"))
	w.must(w.Write("webhook.conf", unusedWebhook))
	w.editCluster(
		"api: {", "network: {denyEgress: [10.77.0.13]}\n"+
			"files: [{source: webhook.conf, path: "+sitePath+", roles: [control-plane]}]\n"+
			"api: {authentication: authn.yaml, audit: {policy: audit.yaml}, "+
			"extraArgs: {audit-webhook-config-file: "+sitePath+"}, ",
		"{name: w1, ", "{name: w1, kubelet: {config: {maxPods: 150}}, ")
	w.all(rig.Up)

	w.Log("a user signs in, and the changed policy records it")
	asUser := "kubectl --kubeconfig /dev/null --server https://127.0.0.1:6443 " +
		"--certificate-authority /etc/kubernetes/pki/ca.crt auth whoami --token "
	w.contains(w.until("cp2", asUser+`"$(cat `+token+`)"`), "oidc:user-1", "oidc:operators")
	w.refuses("cp2", asUser+`"$(cat `+token+`)AA"`, "Unauthorized")
	w.until("cp2", "tail -n 1 /var/log/kubernetes/audit/audit.log | grep -q oidc:user-1")
	w.sh("w1", "test ! -e "+sitePath+"; tar -xOf site/kits/w1.kit cluster.yaml | not grep -e base64 -e issuer")
	w.says("cp1", "kubectl get node w1 w2 -o jsonpath='{..capacity.pods}'", "150 110")

	w.Log("pods cannot reach a denied address, also after the rules were flushed, and its host still reaches them")
	w.refuses("cp1", fromPod, "deadline exceeded")
	w.sh("cp1", "kubectl exec caller -- /workload get http://10.77.0.12:8080/readyz")
	w.sh("w1", "nft delete table ip kubeferry-egress")
	w.until("w1", "nft list table ip kubeferry-egress")
	w.refuses("cp1", fromPod, "deadline exceeded")
	const toPod = "/api/v1/namespaces/default/pods/web:8080/proxy/"
	w.says("cp3", "kubectl --server https://127.0.0.1:6443 get --raw "+toPod, "web")
	w.editCluster("network: {denyEgress: [10.77.0.13]}\n", "")
	w.all(rig.Up)
	w.sh("cp1", fromPod+"; kubectl delete pod,service web --wait=false; kubectl delete pod caller --wait=false")
}

// unusedWebhook keeps an API server from starting unless it is mounted. Nothing listens at its address.
const unusedWebhook = `apiVersion: v1
kind: Config
clusters: [{name: log, cluster: {server: "http://127.0.0.1:9"}}]
contexts: [{name: log, context: {cluster: log}}]
current-context: log
`

func aBadFileIsRolledBack(w *world) {
	w.must(w.Write("webhook.conf", "not a kubeconfig\n"))
	w.editCluster()
	w.refuses("cp1", rig.Up, "back on its previous settings")
	w.refuses("cp2", rig.Up, "failed on cp1")
	w.all("grep -q current-context /etc/site/webhook.conf", planes...)
	w.must(w.Write("webhook.conf", unusedWebhook))
	w.editCluster()
	w.all(rig.Up)
	w.healthy()
}
