// Package rollout is the one routine for a change that could interrupt the
// cluster: wait until it is safe, apply it, see it healthy, and otherwise undo it.
//
// A server writes a running component's new files only while it holds the
// restart lock, so at most one server has files that are not known to work.
// With a new kit it first puts a trial on record, and removes it once the
// component is healthy. A trial that stays, after a failure or a crash, keeps
// the other servers from trying the same.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// HealthTimeout bounds the wait for a component that was restarted. After it, the change is undone.
	HealthTimeout = 5 * time.Minute
	// Steady is how long a component must stay healthy before a change counts as proven.
	Steady = 3 * time.Second
)

// Disruption is one change to something that may be serving.
type Disruption struct {
	Name string
	// Apply writes the change and makes it take effect, and Ready is the evidence that it works.
	Apply func(context.Context) error
	Ready step.Wait
	// Spare says why the cluster cannot do without the thing for a moment.
	Spare func(context.Context, etcd.Client) error
	// WhileFull stands in for the lock while etcd is full and grants none. It may be nil.
	WhileFull func(context.Context, etcd.Client) error
}

type unhealthy struct{ error }

func (u unhealthy) Unwrap() error { return u.error }

// Unhealthy marks the failure of something that was changed, and did not come back.
func Unhealthy(err error) error { return unhealthy{err} }

// refused is the failure to get a turn that waiting will not cure.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

// Failed reports whether an error shows a change to be bad, as opposed to unfinished.
func Failed(err error) bool {
	_, isUnhealthy := errors.AsType[unhealthy](err)
	_, crashed := errors.AsType[*readiness.CrashLoop](err)
	_, wasRefused := errors.AsType[refused](err)
	return isUnhealthy || crashed || wasRefused
}

var errLockLost = step.Advise(errors.New("the restart lock was lost, as etcd did not answer"),
	"run the same command again")

// Disrupt makes a change in this server's turn, and sees it healthy before the next server may go.
func Disrupt(ctx context.Context, s *session.Session, d Disruption) error {
	lock, err := awaitTurn(ctx, s, d)
	if err != nil {
		return err
	}
	defer func() {
		// After an interrupt the restart may be yet to come, so the lock is left to lapse.
		if ctx.Err() == nil {
			lock.Release()
		}
	}()
	if err := whileHeld(ctx, lock, func(ctx context.Context) error { return begin(ctx, s, d) }); err != nil {
		return err
	}
	return prove(ctx, s, d)
}

// whileHeld stops a function as soon as another server could have the lock.
func whileHeld(ctx context.Context, lock etcd.Lock, do func(context.Context) error) error {
	select {
	case <-lock.Lost:
		return errLockLost
	default:
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-lock.Lost:
			cancel(errLockLost)
		case <-ctx.Done():
		}
	}()
	return do(ctx)
}

func begin(ctx context.Context, s *session.Session, d Disruption) error {
	if !slices.Contains(s.State.Unproven, d.Name) {
		s.State.Unproven = append(s.State.Unproven, d.Name)
	}
	if err := s.Save(); err != nil {
		return err
	}
	return d.Apply(ctx)
}

func prove(ctx context.Context, s *session.Session, d Disruption) error {
	d.Ready.Limit = HealthTimeout
	if s.Changing() {
		d.Ready.Steady = max(d.Ready.Steady, Steady)
	}
	if err := s.Run.Until(ctx, d.Ready); err != nil {
		return Unhealthy(err)
	}
	s.State.Unproven = slices.DeleteFunc(s.State.Unproven, func(name string) bool { return name == d.Name })
	if err := s.Save(); err != nil || !s.TriesKit() && !s.Lost.Kit {
		return err
	}
	return EndTrial(ctx, s)
}

// Change is a move from something that worked to something that should.
type Change struct {
	Apply, Undo func(context.Context) error
	// Bad reports whether a failure calls for Undo.
	Bad func(error) bool
	// Undone says where Undo leaves the node, and Next what the operator should do then.
	Undone, Next string
}

// Try applies a change, and undoes it if it turns out bad. After an interrupt
// it does nothing: the node's records say what the next run must finish or undo.
func Try(ctx context.Context, s *session.Session, c Change) error {
	cause := c.Apply(ctx)
	if cause == nil || ctx.Err() != nil || s.Run.DryRun || !c.Bad(cause) {
		return cause
	}
	finding := step.ChangeOf(cause)
	next := c.Next
	if _, wasRefused := errors.AsType[refused](cause); wasRefused {
		s.Out.Linef("[rollback] the change failed on another server, so this node undoes its preparations")
		next = finding.Next
		c.Undone = "this node keeps its previous settings"
	} else {
		s.Out.Linef("[rollback] the change failed, so this node rolls it back")
	}
	if err := c.Undo(ctx); err != nil {
		return step.Advise(fmt.Errorf("%s\nthe rollback failed too: %s", finding.What, step.ChangeOf(err).What),
			"run `nodeinstall repair` here to finish the rollback; then %s", next)
	}
	return step.Advise(fmt.Errorf("%s\n%s", finding.What, c.Undone), "%s", next)
}
