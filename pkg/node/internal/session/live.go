package session

import (
	"context"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
)

// freshness is how long a service keeps the certificates that it issues in memory. A step of the clock may end them.
const freshness = 5 * time.Minute

// Live is the node's records for one goroutine of a service that only reads them. It takes no lock.
// It follows new members and CAs, so the service needs no restart for those.
type Live struct {
	Host host.Host

	session *Session
	opened  time.Time
}

// Current returns the same session until the records change, and then closes it.
// While they cannot be read, the last good ones stay in force.
func (l *Live) Current(ctx context.Context) (*Session, error) {
	if l.session != nil && !l.session.IsStale() && time.Since(l.opened) < freshness {
		return l.session, nil
	}
	s, err := Open(ctx, l.Host, Options{DryRun: true, Timeout: time.Minute})
	if err == nil && s.Kit == nil {
		err = s.Require()
	}
	switch {
	case err == nil:
		l.Close()
		l.session = s
		l.opened = time.Now()
	case l.session == nil:
		return nil, err
	}
	return l.session, nil
}

// Close drops the connections.
func (l *Live) Close() {
	if l.session != nil {
		l.session.Close()
	}
}
