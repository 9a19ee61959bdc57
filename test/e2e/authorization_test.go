//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/kubeferry/kubeferry/test/rig"
)

// webhookFirst asks a webhook about the users that an expression picks, and denies them if it does not answer.
const webhookFirst = `apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
  - {type: Node, name: node}
  - type: Webhook
    name: site
    webhook:
      timeout: 2s
      subjectAccessReviewVersion: v1
      matchConditionSubjectAccessReviewVersion: v1
      matchConditions: [{expression: %q}]
      failurePolicy: Deny
      connectionInfo: {type: KubeConfigFile, kubeConfigFile: /etc/site/webhook.conf}
  - {type: RBAC, name: rbac}
`

func TestAuthorizersThatLockTheClusterOutAreRolledBack(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	askAbout := func(users string) {
		w.must(w.Write("webhook.conf", unusedWebhook))
		w.must(w.Write("authz.yaml", fmt.Sprintf(webhookFirst, users)))
		w.site(rig.ClusterFile("cp1") + "api: {authorization: authz.yaml}\n" +
			"files: [{source: webhook.conf, path: /etc/site/webhook.conf, roles: [control-plane]}]\n")
	}
	askAbout("request.user == 'guest'")
	w.boot([]string{"cp1"})
	w.all(rig.Up)
	w.says("cp1", "nodeinstall check", "ok     authorization")
	w.refuses("cp1", "kubectl --as guest get nodes", "127.0.0.1:9")

	askAbout("request.user == 'system:kube-scheduler'")
	w.refuses("cp1", rig.Up, "system:kube-scheduler may not update leases", "back on its previous settings")
	w.healthy()
}
