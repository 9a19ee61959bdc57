package node

import (
	"context"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/removal"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/teardown"
)

// Remove takes another node, dead or alive, out of Kubernetes and etcd. It runs on a control plane.
func Remove(ctx context.Context, name string, opts Options) (*Result, error) {
	return remove(ctx, host.Local(), name, opts)
}

func remove(ctx context.Context, h host.Host, name string, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := openNode(ctx, s, Options{}, cluster.ControlPlane); err != nil {
			return err
		}
		return removal.Run(ctx, s, strings.ToLower(name))
	})
}

// Reset undoes what was installed on this host, and nothing else. etcd's data and any
// site folder are moved aside; logs and backups stay. The cluster is not told: see Remove.
func Reset(ctx context.Context, opts Options) (*Result, error) {
	return reset(ctx, host.Local(), opts)
}

func reset(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error { return teardown.Run(ctx, s) })
}
