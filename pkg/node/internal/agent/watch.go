package agent

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// source starts one watch. Its channel is closed at the first change, or when the watch breaks.
type source func(context.Context) (<-chan struct{}, error)

// watch returns a context that ends when anything changes that a round reads from the cluster.
// It has ended already if one of the watches cannot be had, and the agent then goes on polling.
func watch(ctx context.Context, s *session.Session) (context.Context, context.CancelFunc) {
	ctx, wake := context.WithCancel(ctx)
	for _, start := range sources(s) {
		changed, err := start(ctx)
		if err != nil {
			wake()
			break
		}
		go func() {
			select {
			case <-changed:
				wake()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, wake
}

func sources(s *session.Session) (all []source) {
	n := s.Node()
	if n.IsServer() {
		// Each member by itself: one that joins a cluster which replaces this one must restart for that.
		for _, member := range n.Cluster.With(cluster.Etcd) {
			all = append(all, watchMember(s, member))
		}
	}
	if n.Kubernetes() {
		all = append(all, watchAPI(s, record.Watch))
	}
	if n.Has(cluster.ControlPlane) {
		all = append(all, watchAPI(s, func(ctx context.Context, api kube.API) (<-chan struct{}, error) {
			return api.WatchNodes(ctx, "!"+plan.ManagedLabel)
		}))
		all = append(all, watchAPI(s, func(ctx context.Context, api kube.API) (<-chan struct{}, error) {
			return api.WatchServingRequests(ctx)
		}))
	}
	return all
}

func watchMember(s *session.Session, member cluster.Node) source {
	return func(ctx context.Context) (<-chan struct{}, error) {
		c, err := s.Clients.EtcdAt(member.Address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, c.Close)
		return c.Watch(ctx, record.Prefix)
	}
}

func watchAPI(s *session.Session, start func(context.Context, kube.API) (<-chan struct{}, error)) source {
	return func(ctx context.Context) (<-chan struct{}, error) {
		api, err := s.Clients.API()
		if err != nil {
			return nil, err
		}
		return start(ctx, api)
	}
}
