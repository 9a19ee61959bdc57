package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// patience is how long an operation waits for the events cluster, before it goes on without it.
const patience = 40 * time.Second

// starter is this node's events member during one operation.
type starter struct {
	s    *session.Session
	node desired.Node
	unit component.Component
	// repairs allows a member that crashes one more rebuild.
	repairs bool
}

// MemberStep has the node's member run with its current files, on the data that the record names.
// It fails only a kit that has the field: no restore or repair may stop for the sake of events.
func MemberStep(s *session.Session, n desired.Node, unit component.Component, repairs bool) step.Step {
	m := &starter{s: s, node: n, unit: unit, repairs: repairs}
	return step.Step{
		Name:     "start " + unit.Name,
		Phase:    "etcd",
		Check:    m.check,
		Apply:    m.start,
		Optional: !s.TriesKit() || !n.Cluster.Etcd.SeparateEvents,
	}
}

func (m *starter) outdated(ctx context.Context) []step.Change {
	return rollout.Step(m.s, m.node, m.unit, "").Check(ctx)
}

func (m *starter) check(ctx context.Context) []step.Change {
	leaves := false
	behind := step.Unless(func(ctx context.Context) error {
		v, err := read(ctx, m.s)
		if err != nil {
			return err
		}
		leaves = !m.node.Cluster.Etcd.SeparateEvents && len(v.Users) == 0
		c, next, err := examine(ctx, m.s, v)
		if err == nil && (!m.s.State.Events.Member || v.differs(next) || c.token != v.token() || c.crashing) {
			return errors.New("etcd-events on this node must be started, restarted or rebuilt")
		}
		return err
	})(ctx)
	if leaves {
		return nil
	}
	return append(m.outdated(ctx), behind...)
}

func (m *starter) start(ctx context.Context) error {
	s := m.s
	if m.repairs {
		if err := s.Run.Until(ctx, step.Wait{For: "the events cluster's record", Probe: m.pardon}); err != nil {
			return err
		}
	}
	serves := s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		return c.Serves(ctx, etcd.Events(m.node.Address))
	})
	var err error
	switch {
	case len(m.outdated(ctx)) == 0:
		err = m.enrol()
	case serves(ctx) != nil: // There is nothing to protect.
		err = m.restart(ctx)
	default:
		return m.restartInTurn(ctx)
	}
	if err != nil {
		return err
	}
	return s.Run.Until(ctx, m.settled())
}

// restartInTurn holds the lock that keeps the other members, and every API server, from restarting meanwhile.
func (m *starter) restartInTurn(ctx context.Context) error {
	err := rollout.Disrupt(ctx, m.s, rollout.Disruption{
		Name:  m.unit.Name,
		Apply: m.restart,
		Ready: m.settled(),
		Spare: func(context.Context, etcd.Client) error { return nil },
	})
	m.s.State.Unproven = without(m.s.State.Unproven, m.unit.Name) // A failure must not count against a later kit.
	return err
}

// pardon takes the member off the list of suspects.
func (m *starter) pardon(ctx context.Context) error {
	v, err := read(ctx, m.s)
	if err != nil || !slices.Contains(v.Suspects, m.node.Name) {
		return err
	}
	next := v.record
	next.Suspects = without(next.Suspects, m.node.Name)
	return v.save(ctx, next)
}

// enrol hands the member to the agent, which needs its unit to be there.
func (m *starter) enrol() error {
	m.s.State.Events.Member = true
	return m.s.Save()
}

// restart leaves a member that has no data stopped, for keep to start.
func (m *starter) restart(ctx context.Context) error {
	s := m.s
	files, err := m.unit.Files()
	if err != nil {
		return err
	}
	if err := s.Write(ctx, files...); err != nil {
		return err
	}
	if err := s.ReloadUnits(ctx); err != nil {
		return err
	}
	err = withLock(ctx, s, func() error {
		// A restart is only queued, and the old process would pass for the new one.
		if err := s.Host.Units.Stop(ctx, m.unit.Unit); err != nil {
			return err
		}
		if c, err := look(ctx, s); err != nil || !c.hasLog {
			return err
		}
		return s.Host.Units.Restart(ctx, m.unit.Unit)
	})
	if err != nil {
		return err
	}
	if err := s.Ledger.Restarted(m.unit.Unit); err != nil {
		return err
	}
	return m.enrol()
}

// settled is the wait for the member to serve. That takes the others too, so in the end it is enough that it runs.
func (m *starter) settled() step.Wait {
	s := m.s
	var began time.Time
	probe := func(ctx context.Context) error {
		if began.IsZero() {
			began = time.Now()
		}
		v, err := keepLocked(ctx, s)
		if err != nil {
			return err
		}
		if err = v.serves(ctx, m.node.Address); err == nil {
			return m.pardon(ctx)
		}
		if c, _ := look(ctx, s); c.crashing && !v.differs(v.given(m.node.Name, c)) {
			return step.Fatal(&readiness.CrashLoop{Name: m.unit.Unit, Log: readiness.UnitLog(s, m.unit.Unit)(ctx)})
		}
		if time.Since(began) >= patience && s.Host.IsActive(ctx, m.unit.Unit) {
			return nil
		}
		return fmt.Errorf("its member on this node does not serve: %w", err)
	}
	return step.Wait{For: "the events cluster", Probe: probe, Limit: 2 * patience}
}

// keepLocked gives a rebuild more time than one probe of a wait has, as a slow disk would never finish it.
func keepLocked(ctx context.Context, s *session.Session) (v *view, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err = withLock(ctx, s, func() (err error) {
		v, err = keep(ctx, s)
		return err
	})
	return v, err
}

// unitFile is on the ledger for as long as the node has anything of a member.
const unitFile = config.UnitDir + config.EtcdEvents

// HasLeft reports whether the node's member is gone, and its unit and open ports are not.
func HasLeft(s *session.Session) bool { return s.Ledger.Knows(unitFile) && !s.Node().RunsEvents() }
