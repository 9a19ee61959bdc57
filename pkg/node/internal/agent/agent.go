// Package agent is the service on every node that keeps it in step with the cluster's members.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	interval = 3 * time.Second
	// rounds is how long the agent keeps its connections, and what it read from disk.
	rounds = 20
	// timeout is short, as a user's command waits while the agent changes the host.
	timeout      = time.Minute
	roundTimeout = 10 * time.Second
)

// Serve runs rounds until ctx ends. It logs each failure once.
func Serve(ctx context.Context, h host.Host, log io.Writer) {
	out := ui.New(log)
	last := ""
	for ctx.Err() == nil {
		err := Run(ctx, h, log, rounds)
		if err == nil {
			last = ""
		} else if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			out.Linef("%s", last)
		}
		pause(ctx)
	}
}

func pause(ctx context.Context) {
	select {
	case <-time.After(interval):
	case <-ctx.Done():
	}
}

// Run reads the node's records and runs some rounds. It ends at the first that fails or changes the records.
func Run(ctx context.Context, h host.Host, log io.Writer, rounds int) error {
	opts := session.Options{Progress: log, Timeout: timeout}
	s, err := session.Open(ctx, h, opts)
	if err != nil {
		return err
	}
	defer s.Close()
	for i := range rounds {
		if i > 0 {
			pause(ctx)
		}
		keepErr := keepHost(ctx, s) // Its failure must not keep the node from following the members.
		err := errors.Join(s.Require(), fenceReplacedMember(ctx, s, opts))
		_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // The kubelet and etcd start after these.
		if err != nil {
			return err
		}
		behind, err := round(ctx, s)
		if behind {
			return cmp.Or(whenFree(ctx, h, opts, follow), err)
		}
		if err != nil || keepErr != nil || !s.State.Installed {
			return errors.Join(keepErr, err)
		}
	}
	return nil
}

func keepHost(ctx context.Context, s *session.Session) error {
	if err := s.Require(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return hostprep.Keep(ctx, s.Host, s.Node())
}

func fenceReplacedMember(ctx context.Context, s *session.Session, opts session.Options) error {
	if s.Kit == nil || !etcdops.NeedsFence(ctx, s) {
		return nil
	}
	return whenFree(ctx, s.Host, opts, etcdops.Fence)
}

// round reports whether the node's files have yet to follow the cluster's members.
func round(ctx context.Context, s *session.Session) (behind bool, err error) {
	if s.State.Removed(s.Kit.Node.Name) {
		return unfenced(s.Host), record.ErrRemoved
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	members, err := record.ReadMembers(ctx, s)
	if err != nil {
		return false, err
	}
	behind = s.State.Installed && record.Behind(s, members)
	if s.State.Installed && s.Node().IsServer() && !behind {
		// A restore may have taken the cluster's record back.
		if _, err := record.ShareMembers(ctx, s, false, nil); err != nil {
			return false, err
		}
	}
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return behind, nil
	}
	return behind, s.WithAPI(func(ctx context.Context, api kube.API) error { return tendNodes(ctx, s, api, members) })(ctx)
}

// whenFree changes the host unless a user's command is doing so. It reads the
// records anew under the lock, as such a command may have changed them.
func whenFree(
	ctx context.Context, h host.Host, opts session.Options, change func(context.Context, *session.Session) error,
) error {
	unlock, err := h.Files.TryLock(session.ChangeLock)
	if errors.Is(err, disk.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	s, err := session.Open(ctx, h, opts)
	if err != nil || s.Own == nil {
		return err
	}
	defer s.Close()
	return change(ctx, s)
}

func follow(ctx context.Context, s *session.Session) error {
	// What is damaged or half done is for the operator's command to finish.
	if s.Lost != (session.Lost{}) || !s.State.Installed || s.State.CanRollBack() {
		return nil
	}
	if err := s.LoadBundles(ctx); err != nil {
		return err
	}
	if err := record.Refresh(ctx, s); err != nil {
		return cmp.Or(fence(ctx, s), err)
	}
	if !s.State.Following {
		return s.Save()
	}
	return plan.Follow(ctx, s)
}
