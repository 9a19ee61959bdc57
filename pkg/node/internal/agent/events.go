package agent

import (
	"cmp"
	"context"

	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// tendEvents keeps the node's part in the events cluster, and reports whether it needs another round soon.
func (a *agent) tendEvents(ctx context.Context) (again bool, err error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tending, err := events.Tend(limited, a.s)
	if tending.Behind {
		err = cmp.Or(a.whenFree(ctx, followEvents), err)
	}
	return tending.Behind || tending.Waiting, err
}

func followEvents(ctx context.Context, s *session.Session) error {
	if s.State.Trying != 0 {
		return nil
	}
	s.State.Following = true
	return follow(ctx, s)
}
