package component

import (
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func agent(n desired.Node) List {
	// The unit runs the bundle's installer, and before 0.2 its agent needs Kubernetes.
	if !n.Kubernetes() && n.HasAgentOfFirstRelease() {
		return nil
	}
	unit := daemon{
		name: config.Agent,
		unit: []string{
			"Description=Keeps the node's network settings and follows the cluster's members", wantsOnline, afterOnline,
			"Before=" + config.Etcd, // It first looks whether a recovery has replaced this member's cluster.
		},
		command: []string{installer, "serve", "agent"},
		service: []string{"Type=notify"},
	}
	return List{{
		Name:    "kubeferry-agent",
		Stage:   Daemon,
		Unit:    config.Agent,
		Files:   fixed(unit.files),
		Program: "nodeinstall",
	}}
}
