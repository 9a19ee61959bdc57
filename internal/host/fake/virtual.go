package fake

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/arp"
)

const virtualIPUnit = "kubeferry-virtual-ip.service"

func (network) Subnets(own netip.Addr) ([]netip.Prefix, error) {
	return []netip.Prefix{netip.PrefixFrom(own, 24).Masked()}, nil
}

// WhoHas gives a machine's name for its hardware address.
func (n network) WhoHas(ctx context.Context, _, address netip.Addr) ([]string, error) {
	time.Sleep(arp.ProbeTime)
	return ask(ctx, n.Process, func() (names []string, _ error) {
		for _, other := range append(n.world.holders(address.String()), n.world.at(address.String())) {
			if other != nil && other != n.Machine && other.cutOff == n.Machine.cutOff {
				names = append(names, other.Name)
			}
		}
		return names, nil
	})
}

func (n network) Hold(_, address netip.Addr, lifetime time.Duration) error {
	return n.now(func() error {
		n.Machine.virtual = virtualAddress{address.String(), n.world.now.Add(lifetime)}
		return nil
	})
}

func (network) Announce(_, _ netip.Addr) error { return nil }

func (n network) Drop(netip.Addr) error {
	return n.now(func() error {
		n.Machine.virtual = virtualAddress{}
		return nil
	})
}

// virtualAddress is one that a process has added.
type virtualAddress struct {
	address string
	until   time.Time
}

// holders returns the machines that have a virtual address. Unless a test runs the
// service itself, that is the first whose unit runs and whose API server is ready.
func (w *World) holders(address string) (holders []*Machine) {
	for _, m := range w.machines {
		switch {
		case w.RunsVirtualIP && m.virtual.address == address && m.virtual.until.After(w.now):
			holders = append(holders, m)
		case !w.RunsVirtualIP && m.offers(address) && m.apiStore() != nil:
			return []*Machine{m}
		}
	}
	return holders
}

func (m *Machine) offers(address string) bool {
	u := m.findUnit(virtualIPUnit)
	return u != nil && u.state == active && u.file != nil && slices.Contains(u.file.start, "virtual-ip="+address)
}

// Holders names the machines that have a virtual address.
func (w *World) Holders(address string) (names []string) {
	w.look(func() {
		for _, m := range w.holders(address) {
			names = append(names, m.Name)
		}
	})
	return names
}

// reachVirtual is reach for a virtual address.
func (m *Machine) reachVirtual(address string) *Machine {
	holders := m.world.holders(address)
	if i := slices.IndexFunc(holders, func(other *Machine) bool { return other.cutOff == m.cutOff }); i >= 0 {
		return holders[i]
	}
	return nil
}

// ReadyExcept is Ready, as an API server of the model has no single checks.
func (c apiClient) ReadyExcept(ctx context.Context, _ ...string) error { return c.Ready(ctx) }
