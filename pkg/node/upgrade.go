package node

import (
	"context"
	"errors"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/upgrade"
)

// DefaultUpgradeTimeout bounds the wait for a turn when Options do not.
const DefaultUpgradeTimeout = 4 * time.Hour

// Upgrade moves this node to the bundle at source. Start it on every node, in
// any order; they take turns. On a control plane it returns when all are done.
// A kit in the options is applied first, which corrects a stopped upgrade.
func Upgrade(ctx context.Context, source string, opts Options) (*Result, error) {
	return runUpgrade(ctx, host.Local(), source, opts)
}

func runUpgrade(ctx context.Context, h host.Host, source string, opts Options) (*Result, error) {
	opts.defaultTimeout = DefaultUpgradeTimeout
	return operate(ctx, h, opts, func(s *session.Session) error {
		if !s.State.Installed {
			return errors.New("this host is not an installed node; run `nodeinstall up BUNDLE`")
		}
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		if err := openSource(ctx, s, source, opts); err != nil {
			return err
		}
		return upgrade.Run(ctx, s, upgrade.Options{Waive: opts.Waive, Stop: opts.Stop})
	})
}

// AbortUpgrade takes this node back to the bundle from before an unfinished upgrade. Run it on every node.
func AbortUpgrade(ctx context.Context, opts Options) (*Result, error) {
	return abortUpgrade(ctx, host.Local(), opts)
}

func abortUpgrade(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		return upgrade.Abort(ctx, s)
	})
}
