package etcd

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"
)

func (c *client) Watch(ctx context.Context, prefix string) (<-chan struct{}, error) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	impatience := time.AfterFunc(requestTimeout, cancel)
	events := c.etcd.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	first := <-events
	if !impatience.Stop() || !first.Created || first.Err() != nil {
		cancel()
		return nil, ErrNoQuorum
	}
	go func() {
		<-events
		cancel()
	}()
	go func() { // The library would connect again unseen, perhaps to a member of another cluster.
		c.etcd.ActiveConnection().WaitForStateChange(ctx, connectivity.Ready)
		cancel()
	}()
	return ctx.Done(), nil
}
