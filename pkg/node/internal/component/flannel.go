package component

import (
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// FlannelSubnet is where flanneld says which share of the pod network is the node's.
const FlannelSubnet = "/run/flannel/subnet.env"

// HasFlannel reports whether flannel is the node's pod network.
func HasFlannel(n desired.Node) bool { return n.Kubernetes() && n.Cluster.Network.Plugin == "flannel" }

func flannel(n desired.Node) List {
	if !HasFlannel(n) {
		return nil
	}
	c := Component{
		Name:    "flannel",
		Folders: []Folder{{Path: "/run/flannel"}, {Path: config.FlannelPlugin().Program}},
		Listens: []int{config.FlannelHealthPort},
		Objects: "flannel",
		PodLogs: "kube-flannel_",
	}
	if n.Cluster.Network.Backend == "vxlan" {
		c.Opens = []string{"8472/udp"}
		c.Calls = c.Opens
	}
	return List{c}
}
