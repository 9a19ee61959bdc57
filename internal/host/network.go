package host

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Address is an IPv4 address of this host.
type Address struct {
	IP   string
	Link int
	// Default is true if its interface holds the default route.
	Default bool
}

// Addresses lists the addresses that other hosts could reach.
func Addresses() ([]Address, error) {
	addrs, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	routes, _ := netlink.RouteList(nil, netlink.FAMILY_V4)
	var found []Address
	for _, a := range addrs {
		if a.IP.IsGlobalUnicast() {
			found = append(found, Address{a.IP.String(), a.LinkIndex, slices.ContainsFunc(routes, func(r netlink.Route) bool {
				return r.LinkIndex == a.LinkIndex && (r.Dst == nil || r.Dst.IP.IsUnspecified())
			})})
		}
	}
	return found, nil
}

// ServiceRoute sends the service network out of the node's interface. No packet
// follows it, but without some route the kernel refuses to connect before
// kube-proxy's rules can rewrite the address.
type ServiceRoute struct{ Network, Address string }

func (s ServiceRoute) route() (*netlink.Route, error) {
	addrs, err := Addresses()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(addrs, func(a Address) bool { return a.IP == s.Address })
	if i < 0 {
		return nil, fmt.Errorf("no interface has the address %s", s.Address)
	}
	_, dst, err := net.ParseCIDR(s.Network)
	return &netlink.Route{LinkIndex: addrs[i].Link, Dst: dst, Src: net.ParseIP(s.Address), Scope: netlink.SCOPE_LINK}, err
}

// Check says why the route is not there.
func (s ServiceRoute) Check() error {
	r, err := s.route()
	if err != nil {
		return err
	}
	if found, err := netlink.RouteListFiltered(netlink.FAMILY_V4, r, netlink.RT_FILTER_DST); err != nil || len(found) > 0 {
		return err
	}
	return fmt.Errorf("there is no route for %s", s.Network)
}

// Add adds the route until the next boot.
func (s ServiceRoute) Add() error {
	r, err := s.route()
	if err == nil {
		err = netlink.RouteAdd(r)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add a route for %s: %w", s.Network, err)
	}
	return nil
}

// Remove takes the route away, if it is there.
func (s ServiceRoute) Remove() {
	if r, err := s.route(); err == nil {
		_ = netlink.RouteDel(r)
	}
}

// RemovePodNetwork deletes the pods' namespaces, flannel's links, the ports on
// its bridge and the routes to other nodes' pods.
func RemovePodNetwork(pods string) error {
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
	bridge := slices.IndexFunc(links, func(l netlink.Link) bool { return l.Attrs().Name == "cni0" })
	for _, link := range links {
		a := link.Attrs()
		if a.Name == "cni0" || strings.HasPrefix(a.Name, "flannel.") || bridge >= 0 && a.MasterIndex == links[bridge].Attrs().Index {
			if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
				return fmt.Errorf("delete the link %s: %w", a.Name, err)
			}
		}
	}
	_, network, err := net.ParseCIDR(pods)
	if err != nil {
		return err
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	for _, r := range routes {
		if r.Dst != nil && r.Gw != nil && network.Contains(r.Dst.IP) {
			err = errors.Join(err, netlink.RouteDel(&r))
		}
	}
	return err
}
