// Package service is a node's bundle service. It answers the requests of package exchange, and
// is the library behind the node's registry endpoint. No request from another node changes anything.
package service

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// timeout bounds a wait of the service's own.
	timeout = time.Minute
	// freshness is how long the service keeps its certificates, which it issues in memory for a week.
	freshness = time.Hour
)

// Service is safe for concurrent use.
type Service struct {
	host host.Host
	log  io.Writer
	// status returns what `status --json` prints.
	status func(context.Context) ([]byte, error)
	// joining takes the place of the records of a node that has not stored any yet.
	joining *session.Session

	transfers  transfers
	recipients recipients
	inspecting chan struct{}

	mu      sync.Mutex
	session *session.Session
	opened  time.Time
	// hasLibrary is true once the bundles' descriptions are needed. Blobs are served without them.
	hasLibrary bool
}

// New returns the service of a node.
func New(h host.Host, log io.Writer, status func(context.Context) ([]byte, error)) *Service {
	return &Service{host: h, log: log, status: status, inspecting: make(chan struct{}, 1)}
}

// WhileJoining has a node pass on the blobs that it has fetched, before its own service runs.
// That is only a help to its peers, so a port that cannot be had is no failure.
func WhileJoining(s *session.Session) (stop func()) {
	v := New(s.Host, io.Discard, func(context.Context) ([]byte, error) {
		return nil, errors.New("its install has not finished")
	})
	v.joining = session.Blank(s.Host, session.Options{Timeout: timeout})
	v.joining.Own = s.Kit
	v.joining.UseKit(s.Kit)
	stop, err := s.Host.Peers.ServeLink(s.Kit.Node.Address, v.Identity, v.Handler())
	if err != nil {
		return func() {}
	}
	return stop
}

// current returns the node's records, and reads them again when they have changed. Callers must not change them.
func (v *Service) current(ctx context.Context) (*session.Session, error) {
	if v.joining != nil {
		return v.joining, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session != nil && !v.session.IsStale() && time.Since(v.opened) < freshness {
		return v.session, nil
	}
	if v.session != nil {
		v.session.Close()
		v.session = nil
	}
	s, err := session.Open(ctx, v.host, session.Options{Progress: v.log, DryRun: true, Timeout: timeout})
	if err != nil {
		return nil, err
	}
	if s.Kit == nil {
		return nil, s.Require()
	}
	if v.hasLibrary {
		for _, root := range s.State.Stored() {
			_ = s.Bundles.Load(ctx, root) // `status` reports a damaged one, and the others can still be served.
		}
	}
	v.session = s
	v.opened = time.Now()
	return s, nil
}

func (v *Service) openedAt() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.opened
}

// Identity is the node's own towards a caller.
func (v *Service) Identity(ctx context.Context, realm link.Realm) (pki.Identity, error) {
	s, err := v.current(ctx)
	if err != nil {
		return pki.Identity{}, err
	}
	return s.Clients.IdentityIn(realm)
}

// Close drops the service's own connections.
func (v *Service) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session != nil {
		v.session.Close()
	}
}
