package systemd

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// Manager talks to systemd. The zero value connects on first use.
type Manager struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

// State is a unit's condition.
type State struct {
	// Active and Sub are as systemctl shows them, such as "activating" and "auto-restart".
	Active, Sub string
	// Invocation changes with each start.
	Invocation string
	// ActiveSince is when it last became active, by the wall clock.
	ActiveSince time.Time
	// Restarts counts crashes since the last start by hand.
	Restarts uint32
	// DropIns are the files that add to the unit or override it.
	DropIns []string
	// File is the unit's own.
	File string
	// MainPID is zero unless its command runs.
	MainPID int
}

// Running reports whether the unit has a process, ready or not.
func (s State) Running() bool {
	return s.Active == "active" || s.Active == "activating" && !strings.HasPrefix(s.Sub, "auto-restart")
}

func (m *Manager) do(ctx context.Context, what string, call func(*dbus.Conn) error) (err error) {
	m.mu.Lock()
	if m.conn == nil || !m.conn.Connected() {
		m.conn, err = dbus.NewWithContext(context.WithoutCancel(ctx))
	}
	conn := m.conn
	m.mu.Unlock()
	if err == nil {
		err = call(conn)
	}
	if err != nil {
		return fmt.Errorf("ask systemd to %s: %w", what, err)
	}
	return nil
}

// Close drops the connection.
func (m *Manager) Close() {
	if m.conn != nil {
		m.conn.Close()
	}
}

// State returns a unit's condition. A unit that does not exist is inactive.
func (m *Manager) State(ctx context.Context, unit string) (s State, err error) {
	err = m.do(ctx, "describe "+unit, func(c *dbus.Conn) error {
		p, err := c.GetUnitPropertiesContext(ctx, unit)
		if err != nil {
			return err
		}
		s.Active, _ = p["ActiveState"].(string)
		s.Sub, _ = p["SubState"].(string)
		s.DropIns, _ = p["DropInPaths"].([]string)
		s.File, _ = p["FragmentPath"].(string)
		s.Invocation = fmt.Sprintf("%x", p["InvocationID"])
		activeSince, _ := p["ActiveEnterTimestamp"].(uint64)
		s.ActiveSince = time.UnixMicro(int64(activeSince))
		if restarts, err := c.GetServicePropertyContext(ctx, unit, "NRestarts"); err == nil {
			s.Restarts, _ = restarts.Value.Value().(uint32)
		}
		if main, err := c.GetServicePropertyContext(ctx, unit, "MainPID"); err == nil {
			pid, _ := main.Value.Value().(uint32)
			s.MainPID = int(pid)
		}
		return nil
	})
	return s, err
}

// Reload has systemd read unit files again.
func (m *Manager) Reload(ctx context.Context) error {
	return m.do(ctx, "reload", func(c *dbus.Conn) error { return c.ReloadContext(ctx) })
}

// Restart queues a start or restart and does not wait: etcd is not ready
// until other hosts have started theirs.
func (m *Manager) Restart(ctx context.Context, unit string) error {
	m.Forget(ctx, unit)
	return m.do(ctx, "start "+unit, func(c *dbus.Conn) error {
		_, err := c.RestartUnitContext(ctx, unit, "replace", nil)
		return err
	})
}

// Stop stops a unit, if it runs, and waits for that.
func (m *Manager) Stop(ctx context.Context, unit string) error {
	if s, err := m.State(ctx, unit); err != nil || s.Active == "inactive" || s.Active == "failed" {
		return err
	}
	return m.do(ctx, "stop "+unit, func(c *dbus.Conn) error {
		done := make(chan string, 1)
		if _, err := c.StopUnitContext(ctx, unit, "replace", done); err != nil {
			return err
		}
		select {
		case result := <-done:
			return stopResult(result)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// stopResult judges how a stop job ended. One that was cancelled, as by a
// start, leaves the program running on data that the caller may be about to move.
func stopResult(result string) error {
	if result != "done" {
		return fmt.Errorf("the stop job ended as %q", result)
	}
	return nil
}

// Kill ends what is left of a unit's processes.
func (m *Manager) Kill(ctx context.Context, unit string) {
	_ = m.do(ctx, "kill "+unit, func(c *dbus.Conn) error { return c.KillUnitWithTarget(ctx, unit, dbus.All, 9) }) // There may be none.
}

// Forget clears a unit's record of failures.
func (m *Manager) Forget(ctx context.Context, unit string) {
	_ = m.do(ctx, "reset "+unit, func(c *dbus.Conn) error { return c.ResetFailedUnitContext(ctx, unit) }) // It may have none.
}

// Active lists the active units that match the patterns.
func (m *Manager) Active(ctx context.Context, patterns ...string) (names []string, err error) {
	err = m.do(ctx, "list units", func(c *dbus.Conn) error {
		units, err := c.ListUnitsByPatternsContext(ctx, []string{"active"}, patterns)
		for _, u := range units {
			names = append(names, u.Name)
		}
		return err
	})
	return names, err
}

// Journal returns a unit's last log lines.
func (*Manager) Journal(ctx context.Context, unit string, lines int) string {
	out, err := command.Local{}.Run(ctx, command.New(
		"journalctl", "--no-pager", "--quiet", "--output=cat", "--lines="+strconv.Itoa(lines), "--unit="+unit))
	if err != nil {
		return err.Error()
	}
	return ui.Tail(string(out), lines)
}
