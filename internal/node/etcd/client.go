package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	requestTimeout = 3 * time.Second
	lockKey        = "/kubeferry/turn"
	lockSeconds    = 30
)

type client struct {
	etcd *clientv3.Client
	tls  *tls.Config
}

// New returns a client. It connects in the background.
func New(config *tls.Config, addresses ...string) (Client, error) {
	c, err := connect(config, addresses...)
	if err != nil {
		return nil, err
	}
	return &client{c, config}, nil
}

func connect(config *tls.Config, addresses ...string) (*clientv3.Client, error) {
	var endpoints []string
	for _, address := range addresses {
		endpoints = append(endpoints, ClientURL(address))
	}
	retries := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.2, MaxDelay: time.Second},
		MinConnectTimeout: requestTimeout,
	}
	c, err := clientv3.New(clientv3.Config{
		Endpoints:            endpoints,
		TLS:                  config,
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: requestTimeout,
		DialOptions:          []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(retries)},
	})
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return c, nil
}

func (c *client) Close() { _ = c.etcd.Close() }

// ask makes a request that needs a quorum. A member with no leader refuses it
// at once, and the client then tries the next.
func ask(ctx context.Context, what string, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), requestTimeout)
	defer cancel()
	err := call(ctx)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrNoLeader) {
		err = ErrNoQuorum
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		err = ErrFull
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func clusterOf(header *etcdserverpb.ResponseHeader, list []*etcdserverpb.Member) Cluster {
	c := Cluster{ID: FormatID(header.GetClusterId())}
	for _, m := range list {
		c.Members = append(c.Members, Member{m.ID, m.Name, m.PeerURLs, m.ClientURLs, m.IsLearner})
	}
	return c
}

func (c *client) Cluster(ctx context.Context) (cluster Cluster, err error) {
	err = ask(ctx, "list etcd's members", func(ctx context.Context) error {
		list, err := c.etcd.MemberList(ctx)
		if err == nil {
			cluster = clusterOf(list.Header, list.Members)
		}
		return err
	})
	return cluster, err
}

func (c *client) AddLearner(ctx context.Context, address string) (cluster Cluster, err error) {
	err = ask(ctx, "join etcd as a learner", func(ctx context.Context) error {
		added, err := c.etcd.MemberAddAsLearner(ctx, []string{PeerURL(address)})
		if err == nil {
			cluster = clusterOf(added.Header, added.Members)
		}
		return err
	})
	return cluster, err
}

func (c *client) Promote(ctx context.Context, id uint64) error {
	return ask(ctx, "promote the etcd learner", func(ctx context.Context) error {
		_, err := c.etcd.MemberPromote(ctx, id)
		return err
	})
}

func (c *client) Remove(ctx context.Context, id uint64) error {
	return ask(ctx, "remove etcd member "+FormatID(id), func(ctx context.Context) error {
		_, err := c.etcd.MemberRemove(ctx, id)
		return err
	})
}

func (c *client) List(ctx context.Context, prefix string) (map[string]string, error) {
	values := map[string]string{}
	return values, ask(ctx, "read from etcd", func(ctx context.Context) error {
		got, err := c.etcd.Get(ctx, prefix, clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range got.Kvs {
			values[strings.TrimPrefix(string(kv.Key), prefix)] = string(kv.Value)
		}
		return nil
	})
}

func (c *client) Put(ctx context.Context, key, value string) error {
	return ask(ctx, "write to etcd", func(ctx context.Context) error {
		_, err := c.etcd.Put(ctx, key, value)
		return err
	})
}

func (c *client) Swap(ctx context.Context, key, old, value string) error {
	unchanged := clientv3.Compare(clientv3.Value(key), "=", old)
	if old == "" {
		unchanged = clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
	}
	return ask(ctx, "write to etcd", func(ctx context.Context) error {
		result, err := c.etcd.Txn(ctx).If(unchanged).Then(clientv3.OpPut(key, value)).Commit()
		if err == nil && !result.Succeeded {
			return ErrConflict
		}
		return err
	})
}

func (c *client) Delete(ctx context.Context, key string) error {
	return ask(ctx, "write to etcd", func(ctx context.Context) error {
		_, err := c.etcd.Delete(ctx, key)
		return err
	})
}

func (c *client) TryLock(ctx context.Context) (lock Lock, err error) {
	err = ask(ctx, "take the restart lock", func(ctx context.Context) error {
		lease, err := c.etcd.Grant(ctx, lockSeconds)
		if err != nil {
			return err
		}
		// This TTL only bounds Close.
		session, err := concurrency.NewSession(c.etcd, concurrency.WithLease(lease.ID), concurrency.WithTTL(5))
		if err != nil {
			return err
		}
		lock = Lock{Lost: session.Done(), Release: func() { _ = session.Close() }}
		err = concurrency.NewMutex(session, lockKey).TryLock(ctx)
		if err != nil {
			lock.Release()
		}
		if errors.Is(err, concurrency.ErrLocked) {
			return ErrLocked
		}
		return err
	})
	return lock, err
}
