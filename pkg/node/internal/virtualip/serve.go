package virtualip

import (
	"context"
	"fmt"
	"io"
	"net/netip"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apiready"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Serve has the node stand for an address until ctx ends, and then gives it up.
func Serve(ctx context.Context, h host.Host, address string, log io.Writer) error {
	register := &etcdRegister{records: session.Live{Host: h}, key: keyPrefix + address}
	defer register.disconnect()
	s, err := register.records.Current(ctx)
	if err != nil {
		return err
	}
	link, err := linkOf(s, address)
	if err != nil {
		return err
	}
	api, stop := apiready.Watch(ctx, h)
	defer stop()
	newCandidate(s.Kit.Node.Name, register, link, api.Unready, ui.New(log)).serve(ctx, api.Changed())
	return nil
}

func linkOf(s *session.Session, address string) (hostLink, error) {
	virtual, err := netip.ParseAddr(address)
	if err != nil || !virtual.Is4() {
		return hostLink{}, fmt.Errorf("the virtual IP %q is not an IPv4 address", address)
	}
	own, err := netip.ParseAddr(s.Kit.Node.Address)
	return hostLink{s.Host.Network, own, virtual}, err
}
