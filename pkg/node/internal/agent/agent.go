// Package agent is the service on every node that keeps it in step with the cluster's members and orders.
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
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// interval is the time between two looks at the host, and between rounds while the agent cannot watch.
	interval = 3 * time.Second
	// busyInterval takes its place while an order is running.
	busyInterval = time.Second
	// lifetime is how long the agent keeps its connections and its watches.
	lifetime = 30 * time.Minute
	// timeout is short, as a user's command waits while the agent changes the host.
	timeout      = time.Minute
	roundTimeout = 10 * time.Second
)

// Serve keeps the node until ctx ends. It logs each failure once.
func Serve(ctx context.Context, h host.Host, log io.Writer) {
	out := ui.New(log)
	last := ""
	for ctx.Err() == nil {
		err := withAgent(ctx, h, log, (*agent).serve)
		if err == nil {
			last = ""
			parallel.Sleep(ctx, busyInterval)
			continue
		}
		if err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			out.Linef("%s", last)
		}
		parallel.Sleep(ctx, interval)
	}
}

// Round is one look at the host and the cluster, and what follows from it. The simulation runs the agent this way.
func Round(ctx context.Context, h host.Host, log io.Writer) error {
	return withAgent(ctx, h, log, func(a *agent, ctx context.Context) error {
		_, err := a.round(ctx)
		return err
	})
}

// agent works from one reading of the node's records.
type agent struct {
	s    *session.Session
	opts session.Options
	// refused are the users whose requests for a certificate it has logged.
	refused map[string]bool
	// rotated is true once it knows that the cluster has had a key rotation.
	rotated bool
}

func withAgent(ctx context.Context, h host.Host, log io.Writer, do func(*agent, context.Context) error) error {
	opts := session.Options{Progress: log, Timeout: timeout}
	s, err := session.Open(ctx, h, opts)
	if err != nil {
		return err
	}
	defer s.Close()
	return do(&agent{s: s, opts: opts, refused: map[string]bool{}}, ctx)
}

// pace is how soon the next round is due.
type pace int

const (
	// idle needs none until something changes.
	idle pace = iota
	unsettled
	busy
)

// serve ends at the first failure, or when the records have changed.
func (a *agent) serve(ctx context.Context) error {
	for start := time.Now(); ctx.Err() == nil && !a.s.IsStale() && time.Since(start) < lifetime; {
		next, err := a.round(ctx)
		switch {
		case err != nil:
			return err
		case next == busy:
			parallel.Sleep(ctx, busyInterval)
		case next == unsettled:
			parallel.Sleep(ctx, interval)
		default:
			if err := a.rest(ctx, start.Add(lifetime)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rest asks the cluster nothing until a watch says that it has changed. It goes on looking at the host.
func (a *agent) rest(ctx context.Context, until time.Time) error {
	parallel.Sleep(ctx, busyInterval) // Changes come in bursts.
	unchanged, stop := watch(ctx, a.s)
	defer stop()
	if unchanged.Err() != nil {
		parallel.Sleep(ctx, interval)
		return nil
	}
	if next, err := a.round(ctx); err != nil || next != idle { // For what came before the watches.
		return err
	}
	host.ReleaseMemory()
	for {
		parallel.Sleep(unchanged, interval)
		if unchanged.Err() != nil || a.s.IsStale() || time.Now().After(until) || events.NeedsTending(ctx, a.s) {
			return nil
		}
		if err := keepHost(ctx, a.s); err != nil {
			return err
		}
	}
}

func (a *agent) round(ctx context.Context) (pace, error) {
	s := a.s
	keepErr := keepHost(ctx, s) // Its failure must not keep the node from following the members.
	replaced := s.Kit != nil && etcdops.NeedsFence(ctx, s)
	err := s.Require()
	if replaced {
		err = errors.Join(err, a.fenceMember(ctx))
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // The kubelet and etcd start after these.
	if err != nil {
		return unsettled, err
	}
	eventsPending, eventsErr := a.tendEvents(ctx)
	behind, err := a.compareMembers(ctx)
	if behind {
		err = cmp.Or(a.whenFree(ctx, follow), err)
	}
	tending, tendErr := a.tendOrders(ctx)
	refreshing, keysErr := a.tendKeys(ctx)
	err = errors.Join(keepErr, cmp.Or(err, tendErr, eventsErr, keysErr))
	switch {
	case tending.Busy:
		return busy, err
	case replaced || behind || eventsPending || tending.Untidy || refreshing || !s.State.Installed:
		return unsettled, err
	}
	return idle, err
}

// fenceMember first stops any order of the replaced cluster, which could keep the host for days.
func (a *agent) fenceMember(ctx context.Context) error {
	if a.s.Host.IsActive(ctx, config.Orders) {
		if err := a.s.Host.Units.Stop(ctx, config.Orders); err != nil {
			return err
		}
	}
	return a.whenFree(ctx, etcdops.Fence)
}

func (a *agent) tendOrders(ctx context.Context) (remote.Tending, error) {
	s := a.s
	if !s.State.Installed || s.State.Removed(s.Kit.Node.Name) {
		return remote.Tending{}, nil
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tending, err := remote.Tend(limited, s)
	if tending.Untidy {
		err = errors.Join(err, a.whenFree(ctx, remote.Tidy))
	}
	return tending, err
}

func keepHost(ctx context.Context, s *session.Session) error {
	if err := s.Require(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return hostprep.Keep(ctx, s.Host, s.Node())
}

// compareMembers reports whether the node's files have yet to follow the cluster's members.
func (a *agent) compareMembers(ctx context.Context) (behind bool, err error) {
	s := a.s
	if s.State.Removed(s.Kit.Node.Name) {
		return unfenced(s.Host), record.ErrRemoved
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	members, err := a.readMembers(ctx)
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
	return behind, s.WithAPI(func(ctx context.Context, api kube.API) error {
		tendErr := tendNodes(ctx, s, api, members)
		return errors.Join(tendErr, a.approveRequests(ctx, api, members))
	})(ctx)
}

// whenFree changes the host unless a user's command is doing so. It reads the
// records anew under the lock, as such a command may have changed them.
func (a *agent) whenFree(ctx context.Context, change func(context.Context, *session.Session) error) error {
	unlock, err := session.LockUnlessWanted(a.s.Host.Files)
	if errors.Is(err, disk.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	s, err := session.Open(ctx, a.s.Host, a.opts)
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
