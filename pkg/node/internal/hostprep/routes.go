package hostprep

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// serviceRoute says whether the host has our route for the service network, and whether it needs it. With no
// route at all, the kernel refuses to connect to a service. But ours would hide the site's servers in that
// network, so it is there only while no other route covers the network.
func serviceRoute(h host.Host, n desired.Node) (has, needs bool, err error) {
	routes, err := h.Network.Routes()
	services, _ := netip.ParsePrefix(n.Cluster.Network.Services)
	needs = true
	for _, r := range routes {
		if isServiceRoute(n, r) {
			has = true
		} else if !r.Discards && r.Network.Bits() <= services.Bits() && r.Network.Contains(services.Addr()) {
			needs = false
		}
	}
	if n.HasAgentOfFirstRelease() { // It would put the route back.
		needs = true
	}
	return has, needs, err
}

func isServiceRoute(n desired.Node, r host.Route) bool {
	return r.Network.String() == n.Cluster.Network.Services && r.Source.String() == n.Address && !r.Gateway.IsValid()
}

func keepServiceRoute(h host.Host, n desired.Node) error {
	has, needs, err := serviceRoute(h, n)
	switch {
	case err != nil || has == needs:
		return err
	case needs:
		return h.Network.AddServiceRoute(n.Cluster.Network.Services, n.Address)
	}
	return removeServiceRoute(h, n)
}

func routeStep(s *session.Session, n desired.Node) step.Step {
	services := n.Cluster.Network.Services
	return step.Step{
		Name:  "add the service route",
		Phase: "host",
		Check: step.Unless(func(context.Context) error {
			has, needs, err := serviceRoute(s.Host, n)
			switch {
			case err != nil || has == needs:
				return step.Unknown(err)
			case needs:
				return fmt.Errorf("there is no route for %s", services)
			}
			return fmt.Errorf("the route for %s is not needed, and hides the host's own route", services)
		}),
		Apply: func(context.Context) error { return keepServiceRoute(s.Host, n) },
	}
}

func removeServiceRoute(h host.Host, n desired.Node) error {
	return removeRoutes(h, func(r host.Route, _ []host.Route) bool { return isServiceRoute(n, r) })
}

func removeRoutes(h host.Host, ours func(r host.Route, all []host.Route) bool) error {
	routes, err := h.Network.Routes()
	if err != nil {
		return err
	}
	for _, r := range routes {
		if !ours(r, routes) {
			continue
		}
		if err := h.Network.RemoveRoute(r); err != nil {
			return err
		}
	}
	return nil
}

func rememberRoutes(s *session.Session) error {
	routes, err := s.Host.Network.Routes()
	if err != nil {
		return err
	}
	var networks []string
	for _, r := range routes {
		networks = append(networks, r.Network.String())
	}
	return s.Ledger.Remember(beforeRoutes, strings.Join(networks, " "))
}

// ClearPodNetwork removes the pods' links, flannel's routes and the packet rules of Kubernetes.
func ClearPodNetwork(ctx context.Context, s *session.Session, n desired.Node) error {
	if err := s.Host.Network.RemovePodLinks(); err != nil {
		return err
	}
	before := strings.Fields(s.Ledger.Before[beforeRoutes])
	err := removeRoutes(s.Host, func(r host.Route, all []host.Route) bool { return isFlannels(n, r, all, before) })
	if err != nil {
		return err
	}
	return s.Host.Network.ClearRules(ctx, strings.Fields(s.Ledger.Before[beforeChains]))
}

// isFlannels tells flannel's routes from the site's. With VXLAN they go with its
// link. With host-gw each is a node's /24, through that node. Only a control
// plane knows every node, so elsewhere a gateway counts as one unless it also
// leads out of the pod network.
func isFlannels(n desired.Node, r host.Route, all []host.Route, before []string) bool {
	pods, _ := netip.ParsePrefix(n.Cluster.Network.Pods)
	inPods := func(r host.Route) bool { return pods.Contains(r.Network.Addr()) && r.Network.Bits() == 24 }
	switch {
	case !component.HasFlannel(n) || n.Cluster.Network.Backend != "host-gw":
		return false
	case !inPods(r) || !r.Gateway.IsValid() || slices.Contains(before, r.Network.String()):
		return false
	case n.Has(cluster.ControlPlane):
		return n.NameAt(r.Gateway.String()) != r.Gateway.String()
	}
	return !slices.ContainsFunc(all, func(other host.Route) bool { return other.Gateway == r.Gateway && !inPods(other) })
}
