package balancer

import (
	"net/http"
	"time"
)

// startup is how long a 403 is taken for that of an API server that has yet to load its RBAC rules. That takes
// seconds. It is also how long a node with no access to /readyz is cut off when its balancer restarts, so it stays
// well under the 40 seconds after which Kubernetes gives a node up.
const startup = 20 * time.Second

// readiness ranks the servers. Connections go only to those of the highest rank that any has.
type readiness int

const (
	notReady readiness = iota
	// unknown is a running server that refuses to say whether it is ready.
	unknown
	ready
)

func (r readiness) String() string {
	return [...]string{notReady: "false", unknown: "unknown", ready: "true"}[r]
}

// history is what one server has answered since it last failed to answer, as it does when it restarts.
type history struct {
	wasReady       bool
	forbiddenSince time.Time
}

// record adds an answer from /readyz, and returns what it means.
func (h *history) record(status int, now time.Time) readiness {
	if status != http.StatusForbidden {
		h.forbiddenSince = time.Time{}
	}
	switch status {
	case http.StatusOK:
		h.wasReady = true
		return ready
	case http.StatusUnauthorized: // Anonymous requests are switched off.
		return unknown
	case http.StatusForbidden:
		return h.forbidden(now)
	}
	return notReady
}

// forbidden tells a server that is starting from one whose site has removed anonymous access to /readyz.
func (h *history) forbidden(now time.Time) readiness {
	if h.forbiddenSince.IsZero() {
		h.forbiddenSince = now
	}
	if h.wasReady || now.Sub(h.forbiddenSince) >= startup {
		return unknown
	}
	return notReady
}
