//go:build e2e

package e2e

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/rig"
)

const allowWeb = `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: allow-web}
spec: {podSelector: {}, ingress: [{ports: [{port: 8080}]}], egress: [{ports: [{port: 8080}]}]}`

// TestVMPolicy needs a kernel of its own, as the lab's machine may have no nftables queueing.
func TestVMPolicy(t *testing.T) {
	w := vmWorld(t, "stock")
	w.bundleWithExtras("k8s", v134, catalog.NetworkPolicies)
	w.site(plainClusterFile("cp1") + "profile: cis\n")
	w.boot([]string{"cp1"})
	w.sh("cp1", rig.Up)
	w.sh("cp1", "kubectl label namespace default pod-security.kubernetes.io/enforce=privileged")
	w.callAcross("cp1", "cp1")

	const get = "kubectl exec caller -- /workload get "
	byAddress := get + "http://" + w.sh("cp1", "kubectl get pod web -o jsonpath={.status.podIP}") + ":8080"
	// Only a name server that has answered says that there is no such host.
	const lookUp = get + "http://absent.default.svc.cluster.local. 2>&1 | grep "
	const answered, timedOut = "'no such host'", "-E 'timeout|deadline exceeded'"
	w.sh("cp1", byAddress+"\n"+lookUp+answered)

	w.createObjects(denyAll)
	w.until("cp1", byAddress+" 2>&1 | grep "+timedOut)
	w.sh("cp1", lookUp+timedOut)

	w.createObjects(w.recipe("# allow-dns.yaml"))
	w.until("cp1", lookUp+answered)
	w.sh("cp1", byAddress+" 2>&1 | grep "+timedOut)

	w.createObjects(allowWeb)
	w.until("cp1", get+"http://web.default.svc.cluster.local:8080")
	w.says("cp1", "nodeinstall check --timeout 4m", "ok     pod-to-pod traffic", "ok     network policies")
	w.healthy()

	w.sh("cp1", reset+"\ntest ! -s /proc/net/netfilter/nfnetlink_queue")
}
