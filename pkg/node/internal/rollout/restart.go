package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Step has a component run with its current files.
func Step(s *session.Session, n desired.Node, c component.Component, phase string) step.Step {
	return step.Step{
		Name:  "start " + c.Name,
		Phase: phase,
		Check: func(ctx context.Context) []step.Change { return outdated(ctx, s, n, c) },
		Apply: func(ctx context.Context) error { return Restart(ctx, s, n, c) },
	}
}

func outdated(ctx context.Context, s *session.Session, n desired.Node, c component.Component) []step.Change {
	files, err := c.Files()
	if err != nil {
		return []step.Change{step.ChangeOf(err)}
	}
	changes := s.Ledger.Diff(ctx, files)
	if c.Stage == component.ControlPlane { // The kubelet keeps it running.
		return changes
	}
	for _, path := range withdrawn(s, n, c) {
		changes = append(changes, step.Change{What: path + " is no longer needed"})
	}
	switch unit, err := s.Host.Units.State(ctx, c.Unit); {
	case err != nil:
		return append(changes, step.ChangeOf(step.Unknown(err)))
	case unit.Active != "active":
		return append(changes, step.Change{What: c.Unit + " is not running"})
	case s.Ledger.Stale(c.Unit):
		return append(changes, step.Change{What: c.Unit + " must restart, as its files changed"})
	}
	return changes
}

// situation is what decides whether a restart must wait for its turn.
type situation struct {
	// shared is true if other nodes depend on it.
	shared    bool
	installed bool
	// running is false only on systemd's or containerd's word.
	running, serving bool
	// unproven is true if it has not served since this node last restarted it.
	unproven bool
}

// needsTurn is false where nothing is left to protect. Then the restart may be
// what brings the quorum back, so it must not wait for one. That a component
// does not answer is no such evidence by itself: it may only be slow.
func (s situation) needsTurn() bool {
	switch {
	case !s.running:
		return false
	case !s.installed:
		return s.shared && s.serving
	}
	return s.serving || !s.unproven
}

// Restart writes a component's files and starts or restarts it, in its turn if it needs one.
func Restart(ctx context.Context, s *session.Session, n desired.Node, c component.Component) error {
	files, err := c.Files()
	if err != nil {
		return err
	}
	d := Disruption{Name: c.Name, Ready: readiness.Of(s, n, c)}
	gone := withdrawn(s, n, c)
	d.Apply = func(ctx context.Context) error {
		if err := s.Ledger.Withdraw(gone); err != nil {
			return err
		}
		return apply(ctx, s, c, files)
	}
	if !c.Guarded {
		if !restarts(ctx, s, c, files) {
			return s.Write(ctx, files...)
		}
		return d.Apply(ctx)
	}
	now, err := observe(ctx, s, n, c)
	switch {
	case err != nil:
		return err
	case len(gone) == 0 && !restarts(ctx, s, c, files):
		if err := s.Write(ctx, files...); err != nil {
			return err
		}
		return s.ReloadUnits(ctx)
	case !now.needsTurn():
		return begin(ctx, s, d)
	}
	if c.Ready == component.ServesAPI && s.Changing() && readRecord(ctx, s, n) == nil {
		d.Ready = servesTheSameData(s, n, d.Ready)
	}
	d.Spare = func(ctx context.Context, client etcd.Client) error { return spare(ctx, s, n, c, client) }
	if c.Ready == component.ServesQuorum {
		d.WhileFull = func(ctx context.Context, client etcd.Client) error { return raisesQuotaNext(ctx, n, client) }
	}
	return Disrupt(ctx, s, d)
}

func readRecord(ctx context.Context, s *session.Session, n desired.Node) error {
	api, err := s.Clients.APIAt(config.DirectAPI(n.Node.Node))
	if err != nil {
		return err
	}
	_, err = record.Read(ctx, api)
	return err
}

// servesTheSameData also fails an API server that is ready, and has lost sight of the cluster's objects.
func servesTheSameData(s *session.Session, n desired.Node, w step.Wait) step.Wait {
	ready := w.Probe
	w.Probe = func(ctx context.Context) error {
		if err := ready(ctx); err != nil {
			return err
		}
		err := readRecord(ctx, s, n)
		if errors.Is(err, record.ErrNone) {
			return step.Fatal(errors.New("with this change, the API server does not find the cluster's objects in etcd"))
		}
		return err
	}
	return w
}

// restarts is false if only files differ that a running program reads as it goes.
func restarts(ctx context.Context, s *session.Session, c component.Component, files []ledger.File) bool {
	if c.Stage == component.ControlPlane || s.Ledger.Stale(c.Unit) || !s.Host.IsActive(ctx, c.Unit) {
		return true
	}
	readOnce := slices.DeleteFunc(slices.Clone(files), func(f ledger.File) bool {
		return !slices.Contains(f.Restart, c.Unit)
	})
	return len(s.Ledger.Diff(ctx, readOnce)) > 0
}

func observe(ctx context.Context, s *session.Session, n desired.Node, c component.Component) (situation, error) {
	now := situation{
		shared:    c.Ready == component.ServesQuorum || c.Ready == component.ServesAPI,
		installed: s.State.Installed,
		unproven:  slices.Contains(s.State.Unproven, c.Name),
	}
	err := s.Run.Until(ctx, step.Wait{For: "the state of " + c.Name, Probe: func(ctx context.Context) (err error) {
		now.running, err = readiness.Running(ctx, s, c)
		now.serving = now.running && readiness.Serving(ctx, s, n, c) == nil
		return err
	}})
	return now, err
}

func apply(ctx context.Context, s *session.Session, c component.Component, files []ledger.File) error {
	if c.Stage == component.ControlPlane {
		return replacePod(ctx, s, c, files[0])
	}
	if err := s.Write(ctx, files...); err != nil {
		return err
	}
	if err := s.ReloadUnits(ctx); err != nil {
		return err
	}
	before, err := s.Host.Units.State(ctx, c.Unit)
	if err != nil {
		return err
	}
	if err := s.Host.Units.Restart(ctx, c.Unit); err != nil {
		return err
	}
	// A program that exits at once is caught by the wait for its readiness.
	err = s.Run.Until(ctx, step.Wait{For: c.Unit + " to start", Probe: func(ctx context.Context) error {
		unit, err := s.Host.Units.State(ctx, c.Unit)
		started := unit.Invocation != before.Invocation && (unit.Active == "active" || unit.Restarts > 0)
		if err == nil && !started {
			return fmt.Errorf("it is %s (%s)", unit.Active, unit.Sub)
		}
		return err
	}, Log: readiness.UnitLog(s, c.Unit)})
	if err != nil {
		return err
	}
	return s.Ledger.Restarted(c.Unit)
}
