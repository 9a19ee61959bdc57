package node

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/plainhttp"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apiready"
	"github.com/kubeferry/kubeferry/pkg/node/internal/metrics"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func serveHealthPort(ctx context.Context, h host.Host, port string) error {
	api, stop := apiready.Watch(ctx, h)
	defer stop()
	return servePort(ctx, "api.healthPort", port, api)
}

func serveMetrics(ctx context.Context, h host.Host, port string, log io.Writer) error {
	v := newMetrics(h, log, func(ctx context.Context) ([]byte, error) { return statusApart(ctx, h) })
	ctx, stop := context.WithCancel(ctx)
	var collecting sync.WaitGroup
	defer collecting.Wait()
	defer stop()
	collecting.Go(func() { v.Collect(ctx) })
	return servePort(ctx, "metrics.port", port, v)
}

func newMetrics(h host.Host, log io.Writer, status func(context.Context) ([]byte, error)) *metrics.Service {
	certificates := func(s *session.Session) (list []metrics.Certificate) {
		for _, c := range certificatesOf(s) {
			list = append(list, metrics.Certificate{Name: c.Name, Expires: c.Expires, CA: c.CA})
		}
		return list
	}
	return &metrics.Service{Host: h, Out: ui.New(log), Certificates: certificates, Status: status}
}

// servePort tells systemd once it has the port.
func servePort(ctx context.Context, field, port string, handler http.Handler) error {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%s: %q is not a port", field, port)
	}
	listener, err := net.Listen("tcp4", ":"+port)
	if err != nil {
		return fmt.Errorf("%w; find the program with `ss -ltnp` and stop it, or set another %s", err, field)
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)
	return plainhttp.Serve(ctx, listener, handler)
}
