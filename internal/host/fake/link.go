package fake

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/pki"
)

const bundlesUnit = "kubeferry-bundles.service"

// BundleService is what that unit runs.
type BundleService interface {
	Identity(context.Context, link.Realm) (pki.Identity, error)
	Handler() http.Handler
}

// linkClient is a process's link.Client.
type linkClient struct {
	*Process
	caller identity
	realm  link.Realm

	mu      sync.Mutex
	servers map[*Machine]*linkServer
}

// linkServer is a machine's service, for as long as one client keeps its connection.
type linkServer struct {
	*Process
	ctx     context.Context
	service BundleService
	handler http.Handler
}

func (p peers) Link(id pki.Identity, realm link.Realm) (link.Client, error) {
	servers := map[*Machine]*linkServer{}
	return &linkClient{Process: p.Process, caller: p.identity(id), realm: realm, servers: servers}, nil
}

// ServeLink fails, as it does for a port that is taken: here only a machine's unit serves.
func (peers) ServeLink(string, link.Identities, http.Handler) (func(), error) {
	return nil, errors.ErrUnsupported
}

// BlockLink has a firewall drop what comes to the machine's bundle service.
func (m *Machine) BlockLink(blocked bool) { m.world.edit(func() { m.blocksLink = blocked }) }

func (c *linkClient) CloseIdleConnections() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, server := range c.servers {
		server.End()
	}
	clear(c.servers)
}

// connect starts the other machine's service, which makes its calls at the caller's own instants.
func (c *linkClient) connect(other *Machine) *linkServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if server := c.servers[other]; server != nil && server.ctx.Err() == nil {
		return server
	}
	server := &linkServer{}
	server.ctx, server.Process = other.start(context.Background(), []string{"serve", "bundles"}, Crash{}, c.slot)
	server.service = c.world.BundleService(server.host())
	server.handler = server.service.Handler()
	c.servers[other] = server
	return server
}

func (c *linkClient) RoundTrip(req *http.Request) (*http.Response, error) {
	other, err := ask(req.Context(), c.Process, func() (*Machine, error) {
		return c.Machine.dial(req.URL.Hostname(), link.Port)
	})
	if err != nil {
		return nil, err
	}
	server := c.connect(other)
	ctx := req.Context()
	id, err := server.service.Identity(ctx, c.realm)
	if err != nil {
		return nil, fmt.Errorf("remote error: tls: %w", err)
	}
	own := server.identity(id)
	if agreed, _ := read(c.Process, func() (bool, error) { return c.world.handshake(c.caller, own), nil }); !agreed {
		return nil, errHandshake
	}
	received := req.Clone(ctx)
	received.RemoteAddr = c.Machine.Address + ":1"
	received.TLS = &tls.ConnectionState{ServerName: string(c.realm), PeerCertificates: c.caller.own}
	recorder := httptest.NewRecorder()
	server.handler.ServeHTTP(recorder, received)
	if ctx.Err() != nil || server.ctx.Err() != nil {
		return nil, errors.New("connection reset by peer")
	}
	resp := recorder.Result()
	resp.TLS = &tls.ConnectionState{PeerCertificates: own.own}
	return resp, nil
}
