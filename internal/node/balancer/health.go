package balancer

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/pki"
)

const (
	interval = 500 * time.Millisecond
	// silence is how long a server may leave a check unanswered before its connections are cut.
	silence = 2500 * time.Millisecond
)

type backend struct {
	readiness readiness
	alive     context.Context
	stop      context.CancelFunc
}

func (b *balancer) watch(ctx context.Context, address string) *backend {
	ctx, stop := context.WithCancel(ctx)
	state := &backend{stop: stop}
	go func() {
		var client *http.Client
		for ctx.Err() == nil {
			if client != nil {
				client.CloseIdleConnections()
			}
			b.mu.Lock()
			alive, died := context.WithCancel(ctx)
			state.alive = alive
			client = &http.Client{Timeout: silence, Transport: &http.Transport{
				TLSClientConfig: &tls.Config{RootCAs: pki.Pool([]byte(b.config.CA)), MinVersion: tls.VersionTLS12},
			}}
			b.mu.Unlock()
			b.follow(ctx, client, address, state)
			died()
			parallel.Sleep(ctx, interval)
		}
	}()
	return state
}

// follow checks a server for as long as it answers at all. One that answers
// "not ready" keeps its connections, as it may be finishing their requests.
func (b *balancer) follow(ctx context.Context, client *http.Client, address string, state *backend) {
	var answers history
	for {
		status, err := readyz(ctx, client, address)
		current := notReady
		if err == nil {
			current = answers.record(status, time.Now())
		}
		b.mu.Lock()
		if current != state.readiness {
			state.readiness = current
			close(b.changed)
			b.changed = make(chan struct{})
			b.out.Linef("%s ready=%s status=%d error=%v", address, current, status, err)
		}
		b.mu.Unlock()
		if err != nil || !parallel.Sleep(ctx, interval) {
			return
		}
	}
}

func readyz(ctx context.Context, client *http.Client, address string) (int, error) {
	// Every server shares etcd, so its slowness is no reason to prefer another.
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("https://%s/readyz?exclude=etcd&exclude=etcd-readiness", address), nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}
