package service

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// Serve listens until ctx ends. A port that another program has does not end it: the other
// port still serves, and neither is needed to run the cluster.
func (v *Service) Serve(ctx context.Context) error {
	s, err := v.current(ctx)
	if err != nil {
		return err
	}
	var listening sync.WaitGroup
	listening.Go(func() {
		v.listen(ctx, func() (func(), error) {
			return v.host.Peers.ServeLink(s.Kit.Node.Address, v.Identity, v.Handler())
		})
	})
	if s.Node().Kubernetes() {
		listening.Go(func() { v.listen(ctx, v.serveRegistry) })
	}
	listening.Wait()
	return nil
}

func (v *Service) listen(ctx context.Context, start func() (stop func(), err error)) {
	for first := true; ctx.Err() == nil; first = false {
		stop, err := start()
		if err == nil {
			<-ctx.Done()
			stop()
			return
		}
		if first {
			ui.New(v.log).Linef("%v; the service keeps trying", err)
		}
		parallel.Sleep(ctx, 5*time.Second)
	}
}

func (v *Service) serveRegistry() (stop func(), err error) {
	listener, err := net.Listen("tcp", registry.Address)
	if err != nil {
		return nil, err
	}
	library := v.Library()
	server := &http.Server{
		Handler:           &registry.Handler{Library: library, Elsewhere: library.Elsewhere},
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
	}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
