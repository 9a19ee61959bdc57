package fake

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
)

// units is a process's host.Units.
type units struct{ *Process }

func (s units) State(ctx context.Context, name string) (systemd.State, error) {
	return ask(ctx, s.Process, func() (systemd.State, error) { return s.Machine.unit(name).describe(), nil })
}

func (u *unit) describe() systemd.State {
	state := systemd.State{
		Active:      [...]string{"inactive", "activating", "active", "activating", "failed"}[u.state],
		Sub:         [...]string{"dead", "start", "running", "auto-restart", "failed"}[u.state],
		Invocation:  strconv.Itoa(u.invocation),
		ActiveSince: u.activeSince,
		Restarts:    u.restarts,
	}
	if u.file != nil {
		state.DropIns = u.file.dropIns
	}
	return state
}

func (s units) Active(ctx context.Context, patterns ...string) ([]string, error) {
	return ask(ctx, s.Process, func() (names []string, _ error) {
		for _, u := range s.Machine.units {
			matches := func(pattern string) bool {
				matched, _ := path.Match(pattern, u.name)
				return matched
			}
			if u.state == active && slices.ContainsFunc(patterns, matches) {
				names = append(names, u.name)
			}
		}
		return names, nil
	})
}

func (s units) Journal(ctx context.Context, name string, _ int) string {
	journal, _ := ask(ctx, s.Process, func() (string, error) { return s.Machine.unit(name).journal, nil })
	return journal
}

func (s units) Reload(ctx context.Context) error {
	return s.call(ctx, s.changing(func() error {
		for _, u := range s.Machine.units {
			u.file = s.Machine.loadUnit(u.name)
		}
		return nil
	}))
}

func (s units) Restart(ctx context.Context, name string) error {
	return s.call(ctx, s.changing(func() error {
		u := s.Machine.unit(name)
		u.restarts = 0
		s.Machine.stop(u)
		return s.Machine.startUnit(name)
	}))
}

func (s units) Stop(ctx context.Context, name string) error {
	return s.call(ctx, s.changing(func() error {
		s.Machine.stop(s.Machine.unit(name))
		return nil
	}))
}

// Kill ends the containers, which outlive a stop of containerd.
func (s units) Kill(ctx context.Context, name string) {
	_ = s.call(ctx, s.changing(func() error {
		if name == containerdUnit {
			s.Machine.removePods(containerd.AllPods)
		}
		return nil
	}))
}

func (s units) Forget(ctx context.Context, name string) {
	_ = s.call(ctx, func() error {
		if u := s.Machine.unit(name); u.state == failed {
			u.state = inactive
		}
		return nil
	})
}

func (units) Close() {}

// EndUnit records that a unit's program has ended by itself.
func (m *Machine) EndUnit(name string) {
	m.world.look(func() {
		if u := m.findUnit(name); u != nil {
			m.stop(u)
		}
	})
}

// RunJob runs a one-shot unit of nodeinstall to its end, as its timer would.
func (m *Machine) RunJob(ctx context.Context, name string) error {
	var job *unit
	var args []string
	m.world.look(func() {
		if m.on && m.unit(name).file != nil {
			job = m.unit(name)
			args = job.file.start[1:]
		}
	})
	if job == nil {
		return fmt.Errorf("unit %s not found", name)
	}
	ctx, p := m.Start(ctx, args, Crash{})
	defer p.End()
	err := m.world.Installer(ctx, p.Host(), args, io.Discard)
	m.world.look(func() {
		job.state = inactive
		if err != nil {
			job.state = failed
			job.journal = err.Error()
		}
	})
	return err
}
