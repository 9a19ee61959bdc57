// Package metrics serves a node's Prometheus metrics. A scrape only copies what was
// collected before, and collecting takes no lock and changes nothing.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// interval is the time between two looks at the node.
const interval = 15 * time.Second

// Certificate is one of the node's. Expires is zero if it is missing or unreadable.
type Certificate struct {
	Name    string
	Expires time.Time
	CA      bool
}

// Service is safe for concurrent use.
type Service struct {
	Host host.Host
	Out  *ui.Printer
	// Certificates lists those of `certs list`, and Status returns what `status --json` prints.
	Certificates func(*session.Session) []Certificate
	Status       func(context.Context) ([]byte, error)

	mu sync.Mutex
	// node and status are the two parts of the page. They are replaced, and never changed.
	node, status []byte
}

// Collect keeps the metrics current until ctx ends. A slow `status` does not hold the others up.
func (v *Service) Collect(ctx context.Context) {
	var collecting sync.WaitGroup
	collecting.Go(func() {
		v.repeat(ctx, func(s *session.Session) { v.publish(&v.node, v.describe(ctx, s)) })
	})
	runs := schedule{latest: time.Now().Add(whileUnwell)}
	v.repeat(ctx, func(s *session.Session) {
		if !s.State.Installed { // An install that is going well changes nothing for minutes at a time.
			runs.previous = ""
		}
		if !runs.due(fingerprint(ctx, s)) {
			return
		}
		start := time.Now()
		text, well := v.inspect(ctx)
		v.publish(&v.status, text)
		runs.ran(time.Since(start), well)
	})
	collecting.Wait()
}

func (v *Service) repeat(ctx context.Context, look func(*session.Session)) {
	records := session.Live{Host: v.Host}
	defer records.Close()
	for ctx.Err() == nil {
		if s, err := records.Current(ctx); err != nil {
			v.Out.Linef("%v", err)
		} else {
			look(s)
		}
		parallel.Sleep(ctx, interval)
	}
}

func (v *Service) describe(ctx context.Context, s *session.Session) []byte {
	var p page
	p.addVersions(ctx, s)
	p.addCertificates(v.Certificates(s))
	if s.Kit.Node.Has(cluster.Etcd) {
		p.addBackups(s)
		p.addEtcd(ctx, s)
	}
	p.addTime(collected, time.Now())
	return p.text
}

func (v *Service) publish(part *[]byte, text []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	*part = text
}

// ServeHTTP answers at /metrics. It fails until the node's records have been read, so that Prometheus sees a fault.
func (v *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	node, status := v.node, v.status
	v.mu.Unlock()
	switch {
	case r.URL.Path != "/metrics":
		http.Error(w, "the metrics are at /metrics", http.StatusNotFound)
	case node == nil:
		http.Error(w, "nothing has been collected yet", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(node)
		_, _ = w.Write(status)
	}
}
