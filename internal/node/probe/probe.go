// Package probe is the program in the short-lived pods that test the pod network.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// Port is where a probe listens.
const Port = "8080"

const timeout = 2 * time.Second

// ErrUnreachable says that a probe could not be asked. Any other error is its own answer.
var ErrUnreachable = errors.New("this node cannot reach the pod")

// Serve answers Ask until ctx ends.
func Serve(ctx context.Context) error {
	server := &http.Server{Addr: ":" + Port, ReadHeaderTimeout: timeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := try(r.URL.Query().Get("peer")); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func try(peer string) error {
	if _, err := netip.ParseAddr(peer); err != nil {
		return err
	}
	// The second takes DNS and a service.
	for _, address := range []string{net.JoinHostPort(peer, Port), "kubernetes.default.svc:443"} {
		conn, err := net.DialTimeout("tcp4", address, timeout)
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	return nil
}

// Ask has the probe at one address reach the probe at another, and the API by its service name.
func Ask(ctx context.Context, from, to string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(from, Port)+"/?peer="+to, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: 3 * timeout, Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer resp.Body.Close()
	if why, _ := io.ReadAll(io.LimitReader(resp.Body, 1024)); resp.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(why)))
	}
	return nil
}
