package hostprep

import (
	"context"
	"errors"
	"net/netip"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

func egress(n desired.Node) firewall.Egress {
	network := n.Cluster.Network
	pods, _ := netip.ParsePrefix(network.Pods)
	services, _ := netip.ParsePrefix(network.Services)
	return firewall.Egress{Pods: pods, Services: services, Denied: network.DenyEgress.Prefixes()}
}

// EgressStep keeps pods from the networks of network.denyEgress. It must come after
// a new kit has become the node's own, since the agent restores the rules of that one.
func EgressStep(h host.Host, n desired.Node) step.Step {
	return step.Step{
		Name:  "set the rules for network.denyEgress",
		Phase: "node",
		Check: step.Unless(func(context.Context) error {
			if !h.Network.HasEgress(egress(n)) {
				return errors.New("the nftables table " + firewall.EgressTable + " does not match network.denyEgress")
			}
			return nil
		}),
		Apply: func(context.Context) error { return h.Network.SetEgress(egress(n)) },
	}
}

// keepEgress restores the rules after a boot, or after a firewall has flushed all tables.
func keepEgress(h host.Host, n desired.Node) error {
	rules := egress(n)
	if len(rules.Denied) == 0 || h.Network.HasEgress(rules) {
		return nil
	}
	return h.Network.SetEgress(rules)
}
