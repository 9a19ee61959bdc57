package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/internal/node/arp"
)

// MaxLifetime is the longest that a virtual address is held for at a time.
const MaxLifetime = 10 * time.Second

// Virtual is an address that moves between the hosts of a link. Network.Addresses never lists one.
// Each method works on the interface that has the host's address own.
type Virtual interface {
	// Subnets returns the interface's networks.
	Subnets(own netip.Addr) ([]netip.Prefix, error)
	// WhoHas returns the hardware addresses of the other hosts that answer for an address.
	WhoHas(ctx context.Context, own, address netip.Addr) ([]string, error)
	// Hold adds an address, or renews it. The kernel removes it after the lifetime, which is in whole seconds.
	Hold(own, address netip.Addr, lifetime time.Duration) error
	// Announce tells the link that this host has the address now.
	Announce(own, address netip.Addr) error
	// Drop removes what Hold added, from any interface.
	Drop(address netip.Addr) error
}

// isVirtual knows what Hold added by its form, so no record is needed.
func isVirtual(a netlink.Addr) bool {
	return prefixOf(a.IPNet).IsSingleIP() && a.Flags&unix.IFA_F_DEPRECATED != 0 &&
		a.ValidLft <= int(MaxLifetime.Seconds())
}

func listAddresses() (all []netlink.Addr, err error) {
	for range 3 {
		all, err = netlink.AddrList(nil, netlink.FAMILY_V4)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	return all, nil
}

// beside returns the addresses of the interface that has own, in the kernel's order.
func beside(own netip.Addr) ([]netlink.Addr, error) {
	all, err := listAddresses()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(a netlink.Addr) bool { return addrOf(a.IP) == own })
	if i < 0 {
		return nil, fmt.Errorf("no interface has the address %s", own)
	}
	link := all[i].LinkIndex
	return slices.DeleteFunc(all, func(a netlink.Addr) bool { return a.LinkIndex != link }), nil
}

func interfaceWith(own netip.Addr) (*net.Interface, error) {
	addresses, err := beside(own)
	if err != nil {
		return nil, err
	}
	return net.InterfaceByIndex(addresses[0].LinkIndex)
}

func (localNetwork) Subnets(own netip.Addr) (subnets []netip.Prefix, err error) {
	addresses, err := beside(own)
	for _, a := range slices.DeleteFunc(addresses, isVirtual) {
		subnets = append(subnets, prefixOf(a.IPNet))
	}
	return subnets, err
}

func (localNetwork) WhoHas(ctx context.Context, own, address netip.Addr) ([]string, error) {
	link, err := interfaceWith(own)
	if err != nil {
		return nil, err
	}
	owners, err := arp.WhoHas(ctx, link, address)
	if err != nil || len(owners) == 0 {
		return nil, err
	}
	links, err := net.Interfaces() // A second interface on the same link answers for all of the host's addresses.
	return slices.DeleteFunc(owners, func(mac string) bool {
		return slices.ContainsFunc(links, func(l net.Interface) bool { return l.HardwareAddr.String() == mac })
	}), err
}

// Hold adds a /32, which brings no route and is in no gateway's network. So the kernel would choose it as a
// source only if it were the interface's first address. It is also deprecated, which flannel and others pass over.
func (n localNetwork) Hold(own, address netip.Addr, lifetime time.Duration) error {
	addresses, err := beside(own)
	if err != nil {
		return err
	}
	if isVirtual(addresses[0]) { // A network manager has removed the host's address, and added it again.
		if err := n.Drop(address); err != nil {
			return err
		}
	}
	err = netlink.AddrReplace(nil, &netlink.Addr{
		IPNet:     netlink.NewIPNet(address.AsSlice()),
		LinkIndex: addresses[0].LinkIndex,
		ValidLft:  int(min(max(lifetime, time.Second), MaxLifetime).Seconds()), // Zero would mean for ever.
	})
	if err != nil {
		return fmt.Errorf("add the address %s: %w", address, err)
	}
	return nil
}

func (localNetwork) Announce(own, address netip.Addr) error {
	link, err := interfaceWith(own)
	if err != nil {
		return err
	}
	return arp.Announce(link, address)
}

func (localNetwork) Drop(address netip.Addr) error {
	all, err := listAddresses()
	for _, a := range all {
		if !isVirtual(a) || addrOf(a.IP) != address {
			continue
		}
		err := netlink.AddrDel(nil, &netlink.Addr{IPNet: a.IPNet, LinkIndex: a.LinkIndex})
		if err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
			return fmt.Errorf("remove the address %s: %w", address, err)
		}
	}
	return err
}
