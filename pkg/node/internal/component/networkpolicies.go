package component

import (
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// EnforcesPolicies reports whether a bundle has the node run kube-network-policies. A pod network
// of the site's own has its own way, and a second enforcer would overrule what only that one allows.
func EnforcesPolicies(n desired.Node, bundle *archive.Contents) bool {
	return HasFlannel(n) && hasExtraIn(n, bundle, catalog.NetworkPolicies)
}

func networkPolicies(n desired.Node) List {
	if !EnforcesPolicies(n, n.ControlPlane) {
		return nil
	}
	return List{{
		Name:    catalog.NetworkPolicies,
		Extra:   true,
		Listens: []int{config.PoliciesMetricsPort},
		PodLogs: "kube-system_kube-network-policies",
	}}
}
