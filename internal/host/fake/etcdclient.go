package fake

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

const requestTimeout = 3 * time.Second

var errNoAnswer = silence{etcd.ErrNoQuorum, requestTimeout}

// etcdClient is a process's etcd.Client.
type etcdClient struct {
	*Process
	caller    identity
	addresses []string
	closed    bool
}

// dialEtcd returns the member at an address, if it answers clients.
func (m *Machine) dialEtcd(caller identity, address string) (*etcdServer, error) {
	other, err := m.dial(address, etcd.ClientPort)
	if err != nil {
		return nil, err
	}
	if !other.etcd.listening || !m.world.handshake(caller, other.etcd.serverIdentity()) {
		return nil, errNoAnswer
	}
	return other.etcd, nil
}

// findEtcd returns the first of some members that serves, or nil.
func (m *Machine) findEtcd(caller identity, addresses []string) *etcdServer {
	for _, address := range addresses {
		other := m.reach(address)
		if other != nil && other.etcd.serves() && m.world.handshake(caller, other.etcd.serverIdentity()) {
			return other.etcd
		}
	}
	return nil
}

var errClosed = errors.New("grpc: the client connection is closing")

// any makes a request that needs a quorum, of whichever member serves.
func (c *etcdClient) any(ctx context.Context, do func(*etcdServer) error) error {
	return c.call(ctx, func() error {
		e := c.Machine.findEtcd(c.caller, c.addresses)
		switch {
		case c.closed:
			return errClosed
		case e == nil || c.Machine.slowEtcd:
			return errNoAnswer
		}
		return do(e)
	})
}

// change is any for a request that changes something.
func (c *etcdClient) change(ctx context.Context, do func(*etcdServer) error) error {
	return c.any(ctx, func(e *etcdServer) error {
		return c.changing(func() error { return do(e) })()
	})
}

// one makes a request of one member, which need not have a quorum.
func (c *etcdClient) one(ctx context.Context, address string, do func(*etcdServer) error) error {
	return c.call(ctx, func() error {
		e, err := c.Machine.dialEtcd(c.caller, address)
		switch {
		case err != nil:
			return err
		case c.Machine.slowEtcd:
			return errNoAnswer
		}
		return do(e)
	})
}

// voter is one for a request that needs a quorum.
func (c *etcdClient) voter(ctx context.Context, address string, do func(*etcdServer) error) error {
	return c.one(ctx, address, func(e *etcdServer) error {
		if !e.serves() {
			return errNoAnswer
		}
		return do(e)
	})
}

func (c *etcdClient) Close() {
	c.world.look(func() {
		c.closed = true
		for _, l := range c.world.leases {
			if l.client == c {
				l.abandon()
			}
		}
	})
}

func (c *etcdClient) Cluster(ctx context.Context) (cluster etcd.Cluster, err error) {
	err = c.any(ctx, func(e *etcdServer) error {
		cluster = e.view()
		return nil
	})
	return cluster, err
}

func (c *etcdClient) AddLearner(ctx context.Context, address string) (cluster etcd.Cluster, err error) {
	err = c.change(ctx, func(e *etcdServer) error {
		err := e.addLearner(address)
		cluster = e.view()
		return err
	})
	return cluster, err
}

func (c *etcdClient) Promote(ctx context.Context, id uint64) error {
	return c.change(ctx, func(e *etcdServer) error {
		defer c.world.regroup()
		return e.promote(id)
	})
}

func (c *etcdClient) Remove(ctx context.Context, id uint64) error {
	return c.change(ctx, func(e *etcdServer) error {
		defer c.world.regroup()
		return e.remove(id, c.Process)
	})
}

func (c *etcdClient) List(ctx context.Context, prefix string) (map[string]string, error) {
	values := map[string]string{}
	err := c.any(ctx, func(e *etcdServer) error {
		if err := e.readable(); err != nil {
			return err
		}
		for key, value := range e.state.keys {
			if rest, matches := strings.CutPrefix(key, prefix); matches {
				values[rest] = value
			}
		}
		return nil
	})
	return values, err
}

func (e *etcdServer) put(key, value string) error {
	return e.write(func(s *etcdState) { s.keys = with(s.keys, key, value) })
}

func (c *etcdClient) Put(ctx context.Context, key, value string) error {
	return c.change(ctx, func(e *etcdServer) error { return e.put(key, value) })
}

func (c *etcdClient) Swap(ctx context.Context, key, old, value string) error {
	return c.change(ctx, func(e *etcdServer) error {
		if e.state.keys[key] != old {
			return etcd.ErrConflict
		}
		return e.put(key, value)
	})
}

func (c *etcdClient) Delete(ctx context.Context, key string) error {
	return c.change(ctx, func(e *etcdServer) error {
		return e.erase(func(s *etcdState) { s.keys = without(s.keys, key) })
	})
}
