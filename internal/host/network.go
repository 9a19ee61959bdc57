package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
)

const podBridge = "cni0"

// Address is an address at which other hosts could reach this one.
type Address struct {
	IP   netip.Addr
	Link int
	// Default is true if its interface holds the default route.
	Default bool
}

// Route is an entry of a routing table. Gateway and Source may be zero.
type Route struct {
	Network         netip.Prefix
	Gateway, Source netip.Addr
	Link            int
	// Discards is true for a blackhole, or a route that answers with an error.
	Discards bool
}

type localNetwork struct{}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addrOf(network.IP), bits).Masked()
}

func (n localNetwork) Addresses() ([]Address, error) {
	addrs, err := listAddresses()
	if err != nil {
		return nil, err
	}
	routes, _ := n.Routes()
	var found []Address
	for _, a := range addrs {
		if a.IP.IsGlobalUnicast() && !isVirtual(a) {
			isDefault := func(r Route) bool { return r.Link == a.LinkIndex && r.Network.Bits() == 0 }
			found = append(found, Address{addrOf(a.IP), a.LinkIndex, slices.ContainsFunc(routes, isDefault)})
		}
	}
	return found, nil
}

func (localNetwork) Routes() ([]Route, error) {
	return routesOf(netlink.RouteList(nil, netlink.FAMILY_V4))
}

func (localNetwork) PolicyRoutes() ([]Route, error) {
	everyTable := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	list, err := netlink.RouteListFiltered(netlink.FAMILY_V4, everyTable, netlink.RT_FILTER_TABLE)
	isKernels := func(r netlink.Route) bool { return r.Table == unix.RT_TABLE_MAIN || r.Table == unix.RT_TABLE_LOCAL }
	return routesOf(slices.DeleteFunc(list, isKernels), err)
}

func routesOf(list []netlink.Route, err error) ([]Route, error) {
	if err != nil {
		return nil, fmt.Errorf("list this host's routes: %w", err)
	}
	routes := make([]Route, len(list))
	for i, r := range list {
		routes[i] = Route{prefixOf(r.Dst), addrOf(r.Gw), addrOf(r.Src), r.LinkIndex, r.Type != unix.RTN_UNICAST}
	}
	return routes, nil
}

func (localNetwork) LinkName(index int) string {
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return "interface " + strconv.Itoa(index)
	}
	return link.Attrs().Name
}

func (localNetwork) LinkIndex(name string) int {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return 0
	}
	return link.Attrs().Index
}

func (localNetwork) Lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name)
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses, err
}

func (r Route) netlink(scope netlink.Scope) *netlink.Route {
	addr := r.Network.Addr()
	return &netlink.Route{
		LinkIndex: r.Link,
		Dst:       &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(r.Network.Bits(), addr.BitLen())},
		Gw:        r.Gateway.AsSlice(),
		Src:       r.Source.AsSlice(),
		Scope:     scope,
	}
}

func (localNetwork) PortFree(port int) bool {
	l, err := net.Listen("tcp4", ":"+strconv.Itoa(port))
	return err == nil && l.Close() == nil
}

// AddServiceRoute sends the service network out of the node's interface, until
// the next boot. No packet follows it, but without some route the kernel refuses
// to connect before kube-proxy's rules can rewrite the address.
func (n localNetwork) AddServiceRoute(network, address string) error {
	prefix, err := netip.ParsePrefix(network)
	if err != nil {
		return err
	}
	addrs, err := n.Addresses()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(addrs, func(a Address) bool { return a.IP.String() == address })
	if i < 0 {
		return fmt.Errorf("no interface has the address %s", address)
	}
	route := Route{Network: prefix, Source: addrs[i].IP, Link: addrs[i].Link}
	if err := netlink.RouteAdd(route.netlink(netlink.SCOPE_LINK)); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add a route for %s: %w", network, err)
	}
	return nil
}

func (localNetwork) RemoveRoute(r Route) error {
	if err := netlink.RouteDel(r.netlink(netlink.SCOPE_NOWHERE)); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("remove the route for %s: %w", r.Network, err)
	}
	return nil
}

func (localNetwork) PodBridge() string {
	link, err := netlink.LinkByName(podBridge)
	if err != nil {
		return ""
	}
	addrs, _ := netlink.AddrList(link, netlink.FAMILY_V4)
	if len(addrs) == 0 {
		return ""
	}
	return prefixOf(addrs[0].IPNet).String()
}

// RemovePodLinks deletes the pods' namespaces, flannel's links and the ports on its bridge.
func (localNetwork) RemovePodLinks() error {
	namespaces, _ := filepath.Glob("/run/netns/cni-*")
	for _, path := range namespaces {
		_ = unix.Unmount(path, unix.MNT_DETACH) // If it stays mounted, removing it fails.
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	bridge := slices.IndexFunc(links, func(l netlink.Link) bool { return l.Attrs().Name == podBridge })
	for _, link := range links {
		a := link.Attrs()
		isPort := bridge >= 0 && a.MasterIndex == links[bridge].Attrs().Index
		if a.Name != podBridge && !strings.HasPrefix(a.Name, "flannel.") && !isPort {
			continue
		}
		if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("delete the link %s: %w", a.Name, err)
		}
	}
	return nil
}

func (localNetwork) HasEgress(rules firewall.Egress) bool { return rules.InForce() }

func (localNetwork) SetEgress(rules firewall.Egress) error { return rules.Set() }

func (localNetwork) Chains() []string { return firewall.Chains() }

func (localNetwork) ClearRules(ctx context.Context, chainsBefore []string) error {
	return firewall.Clear(ctx, command.Local{}, chainsBefore)
}
