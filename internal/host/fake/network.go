package fake

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/link"
)

// Link is the index of every machine's one interface.
const Link = 2

// network is a process's host.Network. There is no default route and no packet filter.
type network struct{ *Process }

func (n network) Addresses() ([]host.Address, error) {
	return []host.Address{{IP: netip.MustParseAddr(n.Machine.Address), Link: Link}}, nil
}

func (n network) Routes() ([]host.Route, error) {
	return read(n.Process, func() ([]host.Route, error) { return slices.Clone(n.Machine.routes), nil })
}

func (network) PolicyRoutes() ([]host.Route, error) { return nil, nil }

func (network) LinkName(int) string { return "eth0" }

// LinkIndex knows no link of flannel's: the pods of the model need no routes.
func (network) LinkIndex(string) int { return 0 }

func (network) Lookup(_ context.Context, name string) ([]netip.Addr, error) {
	return nil, fmt.Errorf("lookup %s: no such host", name)
}

func (n network) PortFree(port int) bool {
	free, _ := read(n.Process, func() (bool, error) { return !n.Machine.listens(strconv.Itoa(port)), nil })
	return free
}

func (m *Machine) listens(port string) bool {
	switch port {
	case etcd.ClientPort:
		return m.etcd != nil
	case etcd.PeerPort:
		return m.etcd != nil || m.announcer != nil
	case etcd.EventsClientPort, etcd.EventsPeerPort:
		return m.events != nil || m.eventsPortTaken
	case apiPort:
		return m.staticPods[apiServer].runs()
	case link.Port:
		return m.runs(bundlesUnit)
	case balancerPort:
		return m.runs(balancerUnit)
	case "10248", "10250":
		return m.kubelet != nil
	}
	return false
}

func (n network) change(do func(*Machine)) error {
	return n.now(n.changing(func() error {
		do(n.Machine)
		n.world.touch()
		return nil
	}))
}

func (n network) AddServiceRoute(services, address string) error {
	prefix, err := netip.ParsePrefix(services)
	if err != nil {
		return err
	}
	if address != n.Machine.Address {
		return fmt.Errorf("no interface has the address %s", address)
	}
	route := host.Route{Network: prefix, Source: netip.MustParseAddr(address), Link: Link}
	return n.change(func(m *Machine) { m.addRoute(route) })
}

func (m *Machine) addRoute(r host.Route) {
	if !slices.Contains(m.routes, r) {
		m.routes = append(m.routes, r)
	}
}

// AddRoute adds a route of the site's own.
func (m *Machine) AddRoute(r host.Route) { m.world.edit(func() { m.addRoute(r) }) }

// RemoveRoute takes one away, as a network manager would.
func (m *Machine) RemoveRoute(r host.Route) { m.world.edit(func() { m.removeRoute(r) }) }

func (m *Machine) removeRoute(r host.Route) {
	m.routes = slices.DeleteFunc(m.routes, func(other host.Route) bool { return other == r })
}

// HasRoute reports whether a route is in the table.
func (m *Machine) HasRoute(r host.Route) (has bool) {
	m.world.look(func() { has = slices.Contains(m.routes, r) })
	return has
}

func (m *Machine) routesTo(address netip.Addr) bool {
	return slices.ContainsFunc(m.routes, func(r host.Route) bool { return !r.Discards && r.Network.Contains(address) })
}

func (n network) RemoveRoute(r host.Route) error {
	return n.change(func(m *Machine) { m.removeRoute(r) })
}

func (n network) PodBridge() string {
	bridge, _ := read(n.Process, func() (string, error) { return n.Machine.bridge, nil })
	return bridge
}

func (n network) RemovePodLinks() error { return n.change(func(m *Machine) { m.bridge = "" }) }

func (n network) HasEgress(rules firewall.Egress) bool {
	has, _ := read(n.Process, func() (bool, error) { return slices.Equal(n.Machine.denied, rules.Denied), nil })
	return has
}

func (n network) SetEgress(rules firewall.Egress) error {
	return n.change(func(m *Machine) { m.denied = rules.Denied })
}

func (n network) ClearRules(context.Context, []string) error {
	return n.change(func(m *Machine) { m.denied = nil })
}
