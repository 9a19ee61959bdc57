package hostprep

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// flanneld adds a route to another node's pods only when that node changes, or when it starts itself.
// If a network restart takes its link, it makes a new one with no routes. routedLink holds the index
// of the link on which the routes were last seen, so that their loss is told from having no peers.
const (
	flannelLink = "flannel.1"
	routedLink  = "/run/flannel/kubeferry-routed-link"
)

// podRoutes returns the index of flannel's link if that has routes, and whether earlier routes were lost.
func podRoutes(h host.Host, n desired.Node) (link string, lost bool, err error) {
	if !component.HasFlannel(n) || n.Cluster.Network.Backend != "vxlan" { // With host-gw, flanneld restores them.
		return "", false, nil
	}
	routes, err := h.Network.Routes()
	if err != nil {
		return "", false, err
	}
	index := h.Network.LinkIndex(flannelLink)
	if index != 0 && slices.ContainsFunc(routes, func(r host.Route) bool { return r.Link == index }) {
		link = strconv.Itoa(index)
	}
	seen := h.Text(routedLink)
	return link, seen != "" && seen != link, nil
}

// keepPodRoutes restarts flanneld once for each loss. The last other node's removal counts as one, which does no harm.
func keepPodRoutes(ctx context.Context, h host.Host, n desired.Node) error {
	link, lost, err := podRoutes(h, n)
	switch {
	case err != nil:
		return err
	case lost && hasAddress(h, n): // Until the address is back, flanneld would only crash and back off.
		if err := h.Runtime.RemovePods(ctx, containerd.FlannelPod); err != nil {
			return err
		}
		return h.Files.RemoveAll(routedLink)
	case link != "" && !h.Exists(routedLink):
		return disk.Write(h.Files, routedLink, []byte(link), 0o644)
	}
	return nil
}

func hasAddress(h host.Host, n desired.Node) bool {
	addresses, _ := h.Network.Addresses()
	return slices.ContainsFunc(addresses, func(a host.Address) bool { return a.IP.String() == n.Address })
}

// PodRoutesStep does what the agent does, for `status` and for a node whose agent is stopped.
func PodRoutesStep(h host.Host, n desired.Node) step.Step {
	return step.Step{
		Name:  "restore the routes to other nodes' pods",
		Phase: "node",
		Check: step.Unless(func(context.Context) error {
			_, lost, err := podRoutes(h, n)
			if lost {
				return errors.New(flannelLink + " has lost its routes")
			}
			return step.Unknown(err)
		}),
		Apply: func(ctx context.Context) error { return keepPodRoutes(ctx, h, n) },
	}
}
