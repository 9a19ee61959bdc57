package component

import (
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// BalancerName is the component's.
const BalancerName = "kubeferry-balancer"

// HoldFile has the balancer keep requests waiting for a ready API server, for as long as it exists.
const HoldFile = "/run/kubeferry-hold"

func balancer(n desired.Node) List {
	if !n.Kubernetes() || n.Cluster.API.Endpoint != "" {
		return nil
	}
	unit := daemon{
		name:    config.Balancer,
		unit:    []string{"Description=Local balancer for the Kubernetes API"},
		command: []string{installer, "serve", "balancer"},
		service: []string{"Type=exec", "OOMScoreAdjust=-999", "LimitNOFILE=65536", "NoNewPrivileges=yes"},
	}
	return List{{
		Name:  BalancerName,
		Stage: Daemon,
		Unit:  config.Balancer,
		Files: unit.with(BalancerGroup, func() ([]ledger.File, error) {
			return n.BalancerFiles(n.Kit.Authority(kit.KubernetesCA).Cert), nil
		}),
		Program: "nodeinstall",
		Listens: []int{6444},
	}}
}
