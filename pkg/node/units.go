package node

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	unitsGroup = "units"
	// crashLimit is how many crashes during one wait show that waiting is no use.
	crashLimit = 5
	logLines   = 10
)

// unitsStep writes the units, and stops any that the node no longer has.
func (m *machine) unitsStep(files []ledger.File) step.Step {
	s := m.filesStep("host", "write systemd units", unitsGroup, files)
	check := s.Check
	s.Check = func(ctx context.Context) []Change {
		changes := check(ctx)
		if len(changes) == 0 && m.ledger.Stale(config.Reload) {
			return []Change{{What: "systemd must reload"}}
		}
		return changes
	}
	s.Apply = func(ctx context.Context) error {
		for _, old := range m.ledger.Group(unitsGroup) {
			if !hasPath(files, old) {
				if err := m.units.Stop(ctx, path.Base(old)); err != nil {
					return err
				}
			}
		}
		if err := m.write(ctx, unitsGroup, files...); err != nil {
			return err
		}
		if err := m.units.Reload(ctx); err != nil {
			return err
		}
		return m.ledger.Restarted(config.Reload)
	}
	return s
}

func hasPath(files []ledger.File, path string) bool {
	return slices.ContainsFunc(files, func(f ledger.File) bool { return f.Path == path })
}

// startStep has a unit run with its current files.
func (m *machine) startStep(phase, unit string) step.Step {
	return step.Step{
		Name: "start " + strings.TrimSuffix(unit, ".service"), Phase: phase,
		Check: step.Unless(func(ctx context.Context) error {
			s, err := m.units.State(ctx, unit)
			switch {
			case err != nil:
				return err
			case s.Active != "active":
				return fmt.Errorf("%s is not running", unit)
			case m.ledger.Stale(unit):
				return fmt.Errorf("%s must restart, as its files changed", unit)
			}
			return nil
		}),
		Apply: func(ctx context.Context) error { return m.restart(ctx, unit) },
	}
}

func (m *machine) restart(ctx context.Context, unit string) error {
	before, err := m.units.State(ctx, unit)
	if err != nil {
		return err
	}
	if err := m.units.Restart(ctx, unit); err != nil {
		return err
	}
	err = m.run.Until(ctx, m.watching(step.Wait{
		For: unit,
		Probe: func(ctx context.Context) error {
			s, err := m.units.State(ctx, unit)
			// A program that exits at once is caught by the wait that depends on it.
			if err == nil && (s.Active != "active" || s.Invocation == before.Invocation) {
				err = fmt.Errorf("it is %s (%s)", s.Active, s.Sub)
			}
			return err
		},
		Explain: func(ctx context.Context) string { return systemd.Journal(ctx, unit, logLines) },
	}, unit))
	if err != nil {
		return err
	}
	return m.ledger.Restarted(unit)
}

// watching ends a wait, with the unit's log, when a unit that it depends on keeps crashing.
func (m *machine) watching(w step.Wait, units ...string) step.Wait {
	probe, before := w.Probe, map[string]uint32{}
	var looked time.Time
	w.Probe = func(ctx context.Context) error {
		err := probe(ctx)
		if err == nil || time.Since(looked) < time.Second {
			return err
		}
		looked = time.Now()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second) // The probe may have used up its time.
		defer cancel()
		for _, unit := range units {
			s, stateErr := m.units.State(ctx, unit)
			if first, seen := before[unit]; stateErr == nil && (!seen || s.Restarts < first) {
				before[unit] = s.Restarts
			} else if s.Restarts >= first+crashLimit {
				return step.Fatal(fmt.Errorf("%s keeps stopping; its last log lines are\n%s", unit, systemd.Journal(ctx, unit, logLines)))
			}
		}
		return err
	}
	return w
}
