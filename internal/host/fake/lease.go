package fake

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

const leaseLife = 30 * time.Second

// lease holds the restart lock for as long as its client renews it.
type lease struct {
	client  *etcdClient
	cluster uint64
	lost    chan struct{}
	// abandoned is true once the client has stopped renewing it for good.
	abandoned bool
	// unrenewed is since when the client has not got through, or zero.
	unrenewed time.Time
}

func (l *lease) abandon() {
	if !l.abandoned {
		l.abandoned = true
		close(l.lost)
		l.client.world.touch()
	}
}

// renewer returns the member through which the client renews the lease, or nil.
func (l *lease) renewer() *etcdServer {
	c := l.client
	if l.abandoned || c.dead || c.Machine.slowEtcd {
		return nil
	}
	if e := c.Machine.findEtcd(c.caller, c.addresses); e != nil && e.cluster == l.cluster {
		return e
	}
	return nil
}

func (w *World) runLeases() {
	w.leases = slices.DeleteFunc(w.leases, func(l *lease) bool {
		if l.renewer() != nil {
			l.unrenewed = time.Time{}
			return false
		}
		l.unrenewed = cmp.Or(l.unrenewed, w.now)
		expired := w.due(l.unrenewed.Add(leaseLife))
		if expired {
			l.abandon()
		}
		return expired
	})
}

func (c *etcdClient) TryLock(ctx context.Context) (lock etcd.Lock, err error) {
	w := c.world
	err = c.any(ctx, func(e *etcdServer) error {
		if slices.Contains(w.leases, e.state.lock) && !e.state.alarmed(etcd.NoSpace) {
			return etcd.ErrLocked
		}
		l := &lease{client: c, cluster: e.cluster, lost: make(chan struct{})}
		if err := e.write(func(s *etcdState) { s.lock = l }); err != nil {
			return err
		}
		w.leases = append(w.leases, l)
		lock = etcd.Lock{Lost: l.lost, Release: l.release}
		return nil
	})
	return lock, err
}

// release revokes the lease if etcd can be reached. Otherwise it lapses.
func (l *lease) release() {
	w := l.client.world
	_ = l.client.call(context.Background(), func() error {
		if l.renewer() != nil {
			w.leases = slices.DeleteFunc(w.leases, func(other *lease) bool { return other == l })
		}
		l.abandon()
		return nil
	})
}
