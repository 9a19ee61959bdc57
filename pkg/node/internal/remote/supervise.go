package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// windDown is how long an upgrade gets to tell the other nodes that it has stopped, and to lift its cordons.
const windDown = 40 * time.Second

var errWithdrawn = errors.New("the `cluster` command was cancelled, or has failed on another node")

// supervise interrupts a task, as Ctrl-C would, when the cluster takes it back or a user wants the
// node. It does not while a restart is unproven, so that a rollback is never cut short.
func (j job) supervise(ctx context.Context, a orders.Assignment) (_ context.Context, _ <-chan struct{}, stop func()) {
	ctx, interrupt := context.WithCancelCause(ctx)
	withdrawn := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		var withdrawnAt time.Time
		for {
			if !parallel.Sleep(ctx, time.Second) {
				return
			}
			all, _ := session.ReadAssignments(j.host.Files)
			if !all.Has(a) && withdrawnAt.IsZero() && a.Task != orders.Settle {
				withdrawnAt = time.Now()
				close(withdrawn)
			}
			if cause := j.reasonToStop(a, withdrawnAt); cause != nil && !j.isRestarting(ctx) {
				interrupt(cause)
			}
		}
	})
	return ctx, withdrawn, func() {
		interrupt(nil)
		watching.Wait()
	}
}

func (j job) reasonToStop(a orders.Assignment, withdrawnAt time.Time) error {
	switch {
	case !withdrawnAt.IsZero() && (a.Kind != orders.Upgrade || time.Since(withdrawnAt) > windDown):
		return errWithdrawn
	case a.Task != orders.Lead && disk.IsLocked(j.host.Files, session.WaitingLock): // A lead may be running hooks.
		return errLater
	}
	return nil
}

// isRestarting is false for a server that has a new kit, and only waits for its turn.
func (j job) isRestarting(ctx context.Context) bool {
	s, err := session.Open(ctx, j.host, session.Options{DryRun: true})
	if err != nil {
		return false
	}
	defer s.Close()
	return s.State.CanRollBack() || s.State.Trying != 0 && len(s.State.Unproven) > 0
}
