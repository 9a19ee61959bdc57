package component

import (
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// metricsServer is left out where it could verify no kubelet. Its API would never
// answer, and Kubernetes then cannot finish deleting a namespace.
func metricsServer(n desired.Node) List {
	if !HasExtra(n, catalog.MetricsServer) || !n.KubeletsAreVerifiable() {
		return nil
	}
	return List{{Name: catalog.MetricsServer, Extra: true, PodLogs: "kube-system_metrics-server"}}
}
