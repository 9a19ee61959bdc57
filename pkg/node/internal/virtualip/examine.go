package virtualip

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apiready"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Of returns the address that the node stands for, or "".
func Of(s *session.Session) string {
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return ""
	}
	return s.Kit.Cluster.API.VirtualIP
}

func isNew(s *session.Session) bool {
	return Of(s) != "" && (!s.State.Installed || s.Own == nil || s.Own.Cluster.API.VirtualIP != Of(s))
}

func isWaived(s *session.Session) bool { return slices.Contains(s.Waived(), preflight.VirtualIPCheck) }

// Problem says for preflight why the node cannot hold an address that is new to it. It is "" if it can.
func Problem(ctx context.Context, s *session.Session) string {
	if !isNew(s) || !s.Host.Kernel.Root() { // Only root can ask the link.
		return ""
	}
	if err := obstacle(ctx, s); err != nil {
		return err.Error()
	}
	return ""
}

// Admit is Problem for the commands that take a kit without preflight.
func Admit(ctx context.Context, s *session.Session) error {
	if !isNew(s) || isWaived(s) {
		return nil
	}
	if err := obstacle(ctx, s); err != nil {
		return step.Advise(fmt.Errorf("nothing was changed, as %w", err), preflight.VirtualIPFix)
	}
	return nil
}

// Verify says why the address does not lead to a ready API server of this cluster, and to that alone.
func Verify(ctx context.Context, s *session.Session) error {
	if Of(s) == "" {
		return nil
	}
	if !isWaived(s) {
		if err := obstacle(ctx, s); err != nil {
			return step.Advise(err, preflight.VirtualIPFix)
		}
	}
	if err := answers(ctx, s); err != nil {
		return step.Advise(fmt.Errorf("no ready API server answers at the virtual IP %s: %w", Of(s), err),
			"run `journalctl -u %s` on each control plane, to see why it does not hold the address", config.VirtualIP)
	}
	return nil
}

func answers(ctx context.Context, s *session.Session) error {
	api, err := s.Clients.APIAt(config.DirectAPI(cluster.Node{Address: Of(s)}))
	if err != nil {
		return err
	}
	defer api.Close() // The address may move, and a connection to its old holder would hang.
	return api.ReadyExcept(ctx, apiready.EtcdChecks()...)
}

// obstacle says why the node could not hold the address. Another control plane that holds it is none.
func obstacle(ctx context.Context, s *session.Session) error {
	l, err := linkOf(s, Of(s))
	if err != nil {
		return err
	}
	if err := l.fits(); err != nil {
		return err
	}
	owners, err := l.network.WhoHas(ctx, l.own, l.address)
	if err != nil {
		return fmt.Errorf("ask the link who has the virtual IP %s: %w", l.address, err)
	}
	if len(owners) == 0 {
		return nil
	}
	planes := hardwareOf(ctx, l, s.Node().Others(cluster.ControlPlane))
	strangers := slices.DeleteFunc(owners, func(mac string) bool { return slices.Contains(planes, mac) })
	// A new node knows only its kit, and the holder may be the control plane that it replaces.
	if len(strangers) > 0 && !s.State.Installed && answers(ctx, s) == nil {
		return nil
	}
	return l.inUse(strangers)
}

// hardwareOf returns the hardware addresses of those nodes that are on the link.
func hardwareOf(ctx context.Context, l hostLink, nodes []cluster.Node) []string {
	found := make([][]string, len(nodes))
	_ = parallel.Each(ctx, max(1, len(nodes)), nodes, func(i int, n cluster.Node) error {
		address, _ := netip.ParseAddr(n.Address)            // The kit's reader has checked it.
		found[i], _ = l.network.WhoHas(ctx, l.own, address) // The first question would have failed too.
		return nil
	})
	return slices.Concat(found...)
}
