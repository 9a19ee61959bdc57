package component

import (
	"fmt"

	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func kubeProxy(n desired.Node) List {
	if !n.Kubernetes() {
		return nil
	}
	first, last := n.Cluster.NodePorts()
	nodePorts := fmt.Sprintf("%d-%d", first, last)
	return List{{
		Name:    "kube-proxy",
		Flags:   Flags{Section: "kubeProxy", Args: n.Cluster.KubeProxy.ExtraArgs, InImage: true, Exit: "--help"},
		Listens: []int{10249, 10256},
		Opens:   []string{nodePorts + "/tcp", nodePorts + "/udp"},
		Modules: []string{"nf_conntrack"}, // It sets this module's sysctls before any rule has loaded it.
		Objects: "kube-proxy",
		PodLogs: "kube-system_kube-proxy",
	}}
}
