// Package node installs and looks after the host that it runs on. Every
// operation is a list of steps that check before they change, so each can be
// run dry, interrupted and run again.
//
// Each exported function has an unexported twin that takes the host, which is how tests run it on a fake.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/kits"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// DefaultTimeout bounds each wait when Options do not.
const DefaultTimeout = session.DefaultTimeout

// Options are common to the operations.
type Options struct {
	// Progress gets a line for each step and wait, unless it is nil.
	Progress io.Writer
	DryRun   bool
	// Timeout bounds each wait. One above the default stretches an operation's shorter limits in proportion.
	Timeout time.Duration
	Network archive.Network
	// Kit is a kit, or a folder from which this host's is picked. Empty keeps the node's own.
	Kit string
	// Passphrase is called if a kit or a backup is encrypted.
	Passphrase func() (string, error)
	// Waive names preflight checks whose findings are accepted.
	Waive []string
	// Address is that of a single node that has no kit, if the host has several.
	Address string
	// NewCluster lets Up start an empty cluster although an etcd node that does not answer may hold an earlier one's data.
	NewCluster bool
	// Without names the etcd members whose data EtcdRecover gives up, although their hosts are up.
	Without []string
	// Values are files of site values for Load, by the name of their Helm add-on. Later files win.
	Values map[string][]string
	// Purge has Load and Unload delete volumes, namespaces with data and CRDs, once they have left their add-on.
	Purge bool
	// NoHooks has Load and Unload remove a Helm release without running its delete hooks.
	NoHooks bool
	// PullOnUse has Load leave the images to be pulled from the control planes when a pod first needs one.
	PullOnUse bool
	// Stop, once closed, makes Upgrade return when this node is next between two tasks.
	Stop <-chan struct{}

	// defaultTimeout is that of an operation which does not use DefaultTimeout.
	defaultTimeout time.Duration
}

// Change is one difference that a step found.
type Change = step.Change

// Phase is the time spent in a group of steps.
type Phase = step.Phase

// Result is what an operation changed, or in a dry run would change.
type Result struct {
	Node    string   `json:"node"`
	DryRun  bool     `json:"dryRun"`
	Changes []Change `json:"changes"`
	Phases  []Phase  `json:"phases"`
}

func (o Options) session() session.Options {
	usual := cmp.Or(o.defaultTimeout, DefaultTimeout)
	timeout := cmp.Or(o.Timeout, usual)
	slack := step.Slack(timeout.Seconds() / usual.Seconds())
	return session.Options{Progress: o.Progress, DryRun: o.DryRun, Timeout: timeout, Slack: slack}
}

// withSession runs a function on the host's records. It takes no lock.
func withSession[T any](
	ctx context.Context, h host.Host, opts Options, do func(*session.Session) (T, error),
) (T, error) {
	defer h.Close()
	var none T
	s, err := session.Open(ctx, h, opts.session())
	if err != nil {
		return none, err
	}
	defer s.Close()
	value, err := do(s)
	if err != nil {
		return none, explain(ctx, s, err)
	}
	return value, nil
}

// operate runs an operation that may change the host, alone.
func operate(ctx context.Context, h host.Host, opts Options, do func(*session.Session) error) (*Result, error) {
	return operateWhenFree(ctx, h, opts, false, do)
}

// operateWhenFree is operate. With patient it waits for another command, where operate is refused.
func operateWhenFree(
	ctx context.Context, h host.Host, opts Options, patient bool, do func(*session.Session) error,
) (*Result, error) {
	if !opts.DryRun && h.Kernel.Root() {
		unlock, err := session.LockHost(ctx, h.Files, ui.New(opts.Progress), patient)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	return withSession(ctx, h, opts, func(s *session.Session) (*Result, error) {
		err := do(s)
		return resultOf(s), err
	})
}

func resultOf(s *session.Session) *Result {
	r := &Result{
		DryRun:  s.Run.DryRun,
		Changes: append([]Change{}, s.Run.Changes...),
		Phases:  append([]Phase{}, s.Run.Phases...),
	}
	if s.Kit != nil {
		r.Node = s.Kit.Node.Name
	}
	return r
}

// explain words the failures that any step can meet.
func explain(ctx context.Context, s *session.Session, err error) error {
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted; run the same command again to go on")
	case errors.Is(err, syscall.ENOSPC) || strings.Contains(err.Error(), syscall.ENOSPC.Error()):
		return fmt.Errorf("%w\nthe disk is full; free some space and run the same command again", err)
	}
	if _, crashes := errors.AsType[*readiness.CrashLoop](err); crashes && step.ChangeOf(err).Next == "" {
		return step.Advise(err, "%s", afterACrashLoop(s))
	}
	return err
}

// afterACrashLoop is the advice where nothing is left to roll back, as in a first install.
func afterACrashLoop(s *session.Session) string {
	advice := rollout.IfASetting
	if !s.State.Installed {
		advice += "; if the bundle is the cause, run `nodeinstall reset` here, then `nodeinstall up` with a corrected one"
	}
	return advice + "; otherwise run `nodeinstall repair` here"
}

// takeKit learns the cluster's members, then has the session work towards the kit that the options name, if any.
func takeKit(ctx context.Context, s *session.Session, opts Options) error {
	if err := record.Refresh(ctx, s); err != nil || opts.Kit == "" {
		return err
	}
	return kits.Take(ctx, s, opts.Kit, seal.Keys{Passphrase: opts.Passphrase})
}

// openSource opens a bundle from outside, if the site trusts it.
func openSource(ctx context.Context, s *session.Session, source string, opts Options) error {
	var keys []string
	if s.Kit != nil {
		keys = s.Kit.Cluster.Trust.Keys
	}
	return s.Bundles.OpenSource(ctx, source, opts.Network, keys)
}

// openNode readies the session of a host that must be a node, with one of the roles if any are given.
func openNode(ctx context.Context, s *session.Session, opts Options, roles ...cluster.Role) error {
	if !s.Lost.Kit { // Otherwise the options may bring it.
		if err := s.Require(roles...); err != nil {
			return err
		}
	}
	if err := takeKit(ctx, s, opts); err != nil {
		return err
	}
	if err := s.Require(roles...); err != nil {
		return err
	}
	return s.LoadBundles(ctx)
}
