// Package plainhttp serves a port that anyone may call, at a bounded cost.
package plainhttp

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxConnections = 256
	maxHeader      = 8 << 10
	// patience is how long a client has to send its request, and again to read the answer.
	patience = 5 * time.Second
)

// Serve answers one request on each connection, until ctx ends. The handler must not wait for anything.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var open connections
	server := &http.Server{
		Handler:                      handler,
		DisableGeneralOptionsHandler: true, // It would answer a balancer's `OPTIONS *` with 200.
		ReadTimeout:                  patience,
		WriteTimeout:                 patience,
		MaxHeaderBytes:               maxHeader,
		ConnState:                    open.track,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// connections are those that are open, the oldest first.
type connections struct {
	mu   sync.Mutex
	list []net.Conn
}

// track closes the oldest connection to make room. If new ones had to wait
// instead, a few idle clients could make a site's balancer take the host for dead.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		c.list = slices.DeleteFunc(c.list, func(other net.Conn) bool { return other == conn })
	}
	if state != http.StateNew {
		return
	}
	if len(c.list) == maxConnections {
		_ = c.list[0].Close()
		c.list = slices.Delete(c.list, 0, 1)
	}
	c.list = append(c.list, conn)
}
