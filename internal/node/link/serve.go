package link

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/internal/pki"
)

// The limits of a server. docs/security.md states them.
const (
	maxConnections = 512
	maxHeader      = 8 << 10
	requestTimeout = 10 * time.Second
	idleTimeout    = time.Minute
	// farewell is how long transfers may go on after a stop.
	farewell = 10 * time.Second
)

// Identities returns a node's own identity in a realm. It is asked for each connection, as certificates change.
type Identities func(context.Context, Realm) (pki.Identity, error)

// Serve answers other nodes at an address until stop is called.
func Serve(address string, own Identities, handler http.Handler) (stop func(), err error) {
	listening := net.ListenConfig{Control: share}
	listener, err := listening.Listen(context.Background(), "tcp", net.JoinHostPort(address, Port))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: own.config}
	server := &http.Server{
		Handler:        handler,
		MaxHeaderBytes: maxHeader,
		ReadTimeout:    requestTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       log.New(io.Discard, "", 0), // A stranger must not be able to fill the journal.
	}
	go func() { _ = server.Serve(tls.NewListener(netutil.LimitListener(listener, maxConnections), config)) }()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}, nil
}

func (own Identities) config(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	id, err := own(hello.Context(), Realm(hello.ServerName))
	if err != nil {
		return nil, err
	}
	config, err := id.TLS()
	if err != nil {
		return nil, err
	}
	config.MinVersion = tls.VersionTLS13
	config.SessionTicketsDisabled = true // A resumed session could change its realm.
	return config, nil
}

// share lets the service take over from a joining `up` with no gap, and start before the host has its address.
func share(_, _ string, c syscall.RawConn) error {
	var reuse, early error
	err := c.Control(func(fd uintptr) {
		reuse = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		early = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1)
	})
	return errors.Join(err, reuse, early)
}
