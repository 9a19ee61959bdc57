package virtualip

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
)

// hostLink is the address on the interface that has the node's own.
type hostLink struct {
	network      host.Network
	own, address netip.Addr
}

// fits says why the address cannot be on this link, whoever else is there.
func (l hostLink) fits() error {
	addresses, err := l.network.Addresses()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(addresses, func(a host.Address) bool { return a.IP == l.address }) {
		return fmt.Errorf("the virtual IP %s is one of this host's own addresses", l.address)
	}
	subnets, err := l.network.Subnets(l.own)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return isHostOf(subnet, l.address) }) {
		return fmt.Errorf("the virtual IP %s is not a host's address on this node's link, which has %s", l.address, subnets)
	}
	return nil
}

// isHostOf is false for a network's own address and its broadcast address.
func isHostOf(subnet netip.Prefix, address netip.Addr) bool {
	hostBits := ^uint32(0) >> subnet.Bits()
	number := binary.BigEndian.Uint32(address.AsSlice()) & hostBits
	return subnet.Contains(address) && number != 0 && number != hostBits
}

func (l hostLink) inUse(owners []string) error {
	if len(owners) == 0 {
		return nil
	}
	return fmt.Errorf("another host answers for the virtual IP %s, from the hardware address %s",
		l.address, strings.Join(owners, " and "))
}

func (l hostLink) free(ctx context.Context) error {
	if err := l.fits(); err != nil {
		return err
	}
	owners, err := l.network.WhoHas(ctx, l.own, l.address)
	if err != nil {
		return err
	}
	return l.inUse(owners)
}

func (l hostLink) hold(lifetime time.Duration) error {
	return l.network.Hold(l.own, l.address, lifetime)
}

func (l hostLink) announce() error { return l.network.Announce(l.own, l.address) }

func (l hostLink) drop() error { return l.network.Drop(l.address) }
