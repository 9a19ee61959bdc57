package component

import (
	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func agent(n desired.Node) List {
	// The unit runs the bundle's installer, and before 0.2 its agent needs Kubernetes.
	if !n.Kubernetes() && semver.MajorMinor("v"+n.Base.Kubeferry) == "v0.1" {
		return nil
	}
	unit := daemon{
		name: config.Agent,
		unit: []string{
			"Description=Keeps the service route and follows the cluster's members", wantsOnline, afterOnline,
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
