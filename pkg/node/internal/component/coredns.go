package component

import "github.com/kubeferry/kubeferry/pkg/node/internal/desired"

func coreDNS(n desired.Node) List {
	if !n.Kubernetes() {
		return nil
	}
	return List{{Name: "coredns", Objects: "coredns", PodLogs: "kube-system_coredns"}}
}
