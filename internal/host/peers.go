package host

import (
	"context"
	"net"
	"net/http"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/peer"
	"github.com/kubeferry/kubeferry/internal/node/podnet"
	"github.com/kubeferry/kubeferry/internal/node/probe"
	"github.com/kubeferry/kubeferry/internal/pki"
)

type localPeers struct{}

func (localPeers) Etcd(id pki.Identity, addresses ...string) (etcd.Client, error) {
	config, err := id.TLS()
	if err != nil {
		return nil, err
	}
	return etcd.New(config, addresses...)
}

func (localPeers) AskPeerPort(ctx context.Context, id pki.Identity, address string) etcd.Answer {
	config, err := id.TLS()
	if err != nil {
		return etcd.Answer{}
	}
	return etcd.AskPeerPort(ctx, config, address)
}

func (localPeers) Announce(id pki.Identity, address string, waiting func() etcd.Waiting) (func(), error) {
	config, err := id.TLS()
	if err != nil {
		return nil, err
	}
	return etcd.Announce(config, address, waiting)
}

func (localPeers) API(id pki.Identity, server string) (kube.API, error) {
	config, err := id.TLS()
	if err != nil {
		return nil, err
	}
	return kube.New(server, config)
}

func (localPeers) Link(id pki.Identity, realm link.Realm) (link.Client, error) {
	return link.New(id, realm)
}

func (localPeers) ServeLink(address string, own link.Identities, handler http.Handler) (func(), error) {
	return link.Serve(address, own, handler)
}

func (localPeers) Explain(ctx context.Context, id pki.Identity, targets []peer.Target) string {
	config, err := id.TLS()
	if err != nil {
		return err.Error()
	}
	for i := range targets {
		targets[i].TLS = config
	}
	return peer.Explain(ctx, targets)
}

func (localPeers) Dial(ctx context.Context, hostPort string) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (localPeers) Resolve(ctx context.Context, server, name string) error {
	return resolveWith((&net.Dialer{}).DialContext)(ctx, server, name)
}

func (localPeers) AsPod(ctx context.Context, plugin podnet.Plugin, use func(Resolve) error) error {
	return podnet.Visit(ctx, plugin, func(dial podnet.Dial) error { return use(resolveWith(dial)) })
}

func resolveWith(dial podnet.Dial) Resolve {
	return func(ctx context.Context, server, name string) error {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, protocol, _ string) (net.Conn, error) {
			return dial(ctx, protocol, server)
		}}
		_, err := resolver.LookupNetIP(ctx, "ip4", name)
		return err
	}
}

func (localPeers) AskProbe(ctx context.Context, from, to string) error {
	return probe.Ask(ctx, from, to)
}
