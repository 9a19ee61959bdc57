package inventory

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// A lock is a ConfigMap that its holder keeps rewriting. Nodes' clocks need not
// agree: another node takes it over once it has seen no change for lockLife,
// and a holder that cannot rewrite it stops well before that.
const (
	renewEvery = 5 * time.Second
	giveUp     = 40 * time.Second
	lockLife   = time.Minute
)

type lock struct {
	s           *session.Session
	addon, name string
	// seen is the version that another node's lock has had since seenAt.
	seen   string
	seenAt time.Time
}

// WithLock runs do while no other control plane changes the add-on. limit, if set, bounds the wait for that.
func WithLock(
	ctx context.Context, s *session.Session, addon string, limit time.Duration, do func(context.Context) error,
) error {
	l := &lock{s: s, addon: addon, name: "kubeferry-lock-" + addon}
	turn := step.Wait{For: "the lock of add-on " + addon, Probe: s.WithAPI(l.take), Limit: limit}
	if err := s.Run.Until(ctx, turn); err != nil {
		return err
	}
	held, stop := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		stop(l.renew(held))
	}()
	err := do(held)
	lost := context.Cause(held)
	stop(nil)
	<-renewing
	if lost != nil && ctx.Err() == nil {
		return lost
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	_ = s.WithAPI(l.release)(ctx) // Otherwise it lapses.
	return err
}

func (l *lock) holder() string { return l.s.Kit.Node.Name }

// take finds a lock of this node's own free, since a host runs one command at a time.
func (l *lock) take(ctx context.Context, api kube.API) error {
	stored, err := api.ConfigMap(ctx, l.name)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if holder := stored.Data["holder"]; holder != "" && holder != l.holder() {
		if stored.ResourceVersion != l.seen {
			l.seen = stored.ResourceVersion
			l.seenAt = time.Now()
		}
		if time.Since(l.seenAt) < lockLife {
			return fmt.Errorf("%s is changing it; if that has stopped, its turn ends within %s", holder, lockLife)
		}
	}
	return l.write(ctx, api, stored)
}

func (l *lock) write(ctx context.Context, api kube.API, stored corev1.ConfigMap) error {
	count, _ := strconv.Atoi(stored.Data["renewals"])
	stored.Name = l.name
	stored.Data = map[string]string{"holder": l.holder(), "renewals": strconv.Itoa(count + 1)}
	return api.SaveConfigMap(ctx, stored)
}

var errTaken = errors.New("another control plane has taken it")

func (l *lock) own(ctx context.Context, api kube.API) (corev1.ConfigMap, error) {
	stored, err := api.ConfigMap(ctx, l.name)
	if apierrors.IsNotFound(err) || err == nil && stored.Data["holder"] != l.holder() {
		return stored, errTaken
	}
	return stored, err
}

// renew returns once the lock is lost or no longer needed.
func (l *lock) renew(ctx context.Context) error {
	rewrite := l.s.WithAPI(func(ctx context.Context, api kube.API) error {
		stored, err := l.own(ctx, api)
		if err != nil {
			return err
		}
		return l.write(ctx, api, stored)
	})
	for renewed := time.Now(); ; {
		if !parallel.Sleep(ctx, renewEvery) {
			return nil
		}
		start := time.Now()
		attempt, cancel := context.WithTimeout(ctx, renewEvery)
		err := rewrite(attempt)
		cancel()
		if err == nil {
			renewed = start
		} else if errors.Is(err, errTaken) || time.Since(renewed) > giveUp {
			return step.Advise(fmt.Errorf("this node lost the lock of add-on %s: %w", l.addon, err),
				"run the same command again")
		}
	}
}

func (l *lock) release(ctx context.Context, api kube.API) error {
	if _, err := l.own(ctx, api); err != nil {
		return err
	}
	return api.Remove(ctx, configMap(l.name))
}
