// Package balancer gives a node one local address for all the API servers. It
// passes TCP through, so it holds no key and sees no request.
package balancer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
)

const (
	// hold is how long a connection waits for a ready server: under the time that clients give a handshake.
	hold        = 8 * time.Second
	dialTimeout = time.Second
	reread      = time.Second
)

// Config is the balancer's file, which it reads again as it runs.
type Config struct {
	// Backends are HOST:PORT. Prefer, if it is one of them, is used whenever it is ready.
	Backends []string `json:"backends"`
	Prefer   string   `json:"prefer,omitempty"`
	CA       string   `json:"ca"`
}

type balancer struct {
	out *ui.Printer

	mu       sync.Mutex
	config   Config
	backends map[string]*backend
	// changed is closed, and replaced, when a backend's readiness changes.
	changed chan struct{}
}

// Options say where a balancer listens and what it reads.
type Options struct {
	Address, ConfigFile string
	// While HoldFile exists, connections wait for a server to be ready. Otherwise
	// the port is closed while none is: a kubelet that has just booted starts no
	// pod, not even the API server, until its requests succeed or are refused.
	HoldFile string
}

// Serve balances connections until ctx ends.
func Serve(ctx context.Context, opts Options, out *ui.Printer) error {
	b := &balancer{out: out, backends: map[string]*backend{}, changed: make(chan struct{})}
	if err := b.load(ctx, opts.ConfigFile); err != nil {
		return err
	}
	var listener net.Listener
	for {
		choice, _, changed := b.pick(nil)
		_, notHolding := os.Stat(opts.HoldFile)
		var err error
		switch open := ctx.Err() == nil && (choice != "" || notHolding == nil); {
		case open && listener == nil:
			if listener, err = net.Listen("tcp", opts.Address); err != nil {
				return err
			}
			go b.accept(ctx, listener)
		case !open && listener != nil:
			_, listener = listener.Close(), nil
		case ctx.Err() != nil:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(reread):
			_ = b.load(ctx, opts.ConfigFile) // A file that goes bad leaves the last good one in force.
		}
	}
}

func (b *balancer) accept(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			go b.serve(ctx, conn)
		} else if errors.Is(err, net.ErrClosed) || !parallel.Sleep(ctx, 100*time.Millisecond) {
			return
		}
	}
}

func (b *balancer) load(ctx context.Context, file string) error {
	var config Config
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.config = config
	for address, old := range b.backends {
		if !slices.Contains(config.Backends, address) {
			old.stop()
			delete(b.backends, address)
		}
	}
	for _, address := range config.Backends {
		if b.backends[address] == nil {
			b.backends[address] = b.watch(ctx, address)
		}
	}
	return nil
}

// pick returns one of the readiest backends and a context that ends when it dies, and a
// channel that closes when the choice changes.
func (b *balancer) pick(except []string) (string, context.Context, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	candidates := b.with(ready, except)
	if len(candidates) == 0 {
		candidates = b.with(unknown, except)
	}
	if len(candidates) == 0 {
		return "", nil, b.changed
	}
	choice := b.config.Prefer
	if !slices.Contains(candidates, choice) {
		choice = candidates[rand.IntN(len(candidates))]
	}
	return choice, b.backends[choice].alive, b.changed
}

// with lists the backends of one readiness. The caller holds the mutex.
func (b *balancer) with(r readiness, except []string) []string {
	var addresses []string
	for address, backend := range b.backends {
		if backend.readiness == r && !slices.Contains(except, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (b *balancer) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, hold)
	defer cancel()
	for failed := []string(nil); ctx.Err() == nil; {
		address, alive, changed := b.pick(failed)
		if address == "" {
			select {
			case <-changed:
				failed = nil
			case <-ctx.Done():
			}
			continue
		}
		server, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		if err == nil {
			splice(alive, client, server)
			return
		}
		failed = append(failed, address)
	}
}

// splice copies both ways until either side ends or the server dies. A server
// that loses power sends no reset, and its clients would wait for minutes.
func splice(alive context.Context, client, server net.Conn) {
	end := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(alive, end)()
	defer end()
	go func() {
		_, _ = io.Copy(server, client)
		end()
	}()
	_, _ = io.Copy(client, server)
}
