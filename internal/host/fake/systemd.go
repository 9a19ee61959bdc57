package fake

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"
)

const (
	unitDir        = "/etc/systemd/system/"
	containerdUnit = "containerd.service"
	balancerUnit   = "kubeferry-balancer.service"
	restartDelay   = time.Second
)

type unitState int

const (
	inactive unitState = iota
	starting
	active
	restarting
	failed
)

// unit is one that systemd has loaded.
type unit struct {
	name string
	// file is as it was at the last reload. It is nil if there was none.
	file  *unitFile
	state unitState
	// program is the one that runs, or ran last.
	program Program
	// delayed is the environment of an etcd that runs, and has yet to touch its data.
	delayed map[string]string
	// next is when it starts, or when its program will go on or exit. It is zero if none of that is to come.
	next        time.Time
	activeSince time.Time
	invocation  int
	restarts    uint32
	journal     string
}

func (m *Machine) findUnit(name string) *unit {
	for _, u := range m.units {
		if u.name == name {
			return u
		}
	}
	return nil
}

// unit loads a unit on its first use, as systemd does.
func (m *Machine) unit(name string) *unit {
	u := m.findUnit(name)
	if u == nil {
		u = &unit{name: name}
		m.units = append(m.units, u)
	}
	if u.file == nil {
		u.file = m.loadUnit(name)
	}
	return u
}

func (m *Machine) runs(name string) bool {
	u := m.findUnit(name)
	return u != nil && u.state == active
}

func (m *Machine) bootUnits() {
	for _, target := range []string{"multi-user.target", "timers.target"} {
		for _, link := range m.disk.Files(unitDir + target + ".wants") {
			_ = m.startUnit(path.Base(link)) // A link may point at nothing.
		}
	}
}

// startUnit queues the start of a unit that does not run, after those that it wants.
func (m *Machine) startUnit(name string) error {
	u := m.unit(name)
	if u.file == nil {
		return fmt.Errorf("ask systemd to start %s: Unit %[1]s not found", name)
	}
	for _, wanted := range u.file.wants {
		_ = m.startUnit(wanted) // Wants does not mind a failure.
	}
	if u.state != active {
		m.schedule(u, starting, 20*time.Millisecond)
	}
	return nil
}

func (m *Machine) schedule(u *unit, state unitState, delay time.Duration) {
	u.state = state
	u.next = m.world.now.Add(delay)
	m.world.unitsAlarm.set(u.next)
}

func (m *Machine) superviseUnits() {
	for _, u := range m.units {
		switch {
		case u.next.IsZero():
		case u.next.After(m.world.now):
			m.world.unitsAlarm.set(u.next)
		case u.delayed != nil:
			m.endDelay(u)
		case u.state == active:
			m.exit(u, errors.New(u.program.Name+": failed soon after its start"))
		default:
			m.launch(u)
		}
	}
}

func (m *Machine) launch(u *unit) {
	if u.state == restarting {
		u.restarts++
	}
	u.invocation++
	u.next = time.Time{}
	if err := m.execute(u); err != nil {
		m.exit(u, err)
		return
	}
	u.state = active
	u.activeSince = m.world.now
	m.proceed(u)
}

func (m *Machine) endDelay(u *unit) {
	environment := u.delayed
	u.delayed = nil
	u.next = time.Time{}
	if err := m.startEtcd(u, environment); err != nil {
		m.exit(u, err)
		return
	}
	m.proceed(u)
}

// proceed schedules what an active unit's program does next by itself.
func (m *Machine) proceed(u *unit) {
	switch {
	case u.delayed != nil:
		m.schedule(u, active, m.etcdDelay)
	case u.file.flags.withValue(SlowlyFatalValue):
		m.schedule(u, active, slowDeath)
	}
	m.world.touch()
}

func (m *Machine) execute(u *unit) error {
	if u.file == nil {
		return errors.New("the unit's file is gone")
	}
	if strings.HasSuffix(u.name, ".timer") {
		return nil
	}
	environment, err := m.environment(u.file)
	if err != nil {
		return err
	}
	for _, hook := range u.file.pre {
		if err := m.runHook(hook); err != nil {
			return err
		}
	}
	if len(u.file.start) == 0 {
		return errors.New("the service has no ExecStart")
	}
	if u.program, err = m.program(u.file.start[0]); err != nil {
		return err
	}
	// With Type=exec this follows the exec, whatever becomes of the program.
	if err := m.runHook(u.file.post); err != nil {
		return err
	}
	if err := u.program.fails(u.file.flags); err != nil {
		return err
	}
	if u.name == eventsUnit {
		return m.startEvents(u)
	}
	switch u.program.Name {
	case "etcd":
		if m.etcdDelay > 0 {
			u.delayed = environment
			return nil
		}
		return m.startEtcd(u, environment)
	case "kubelet":
		return m.startKubelet(u)
	}
	return nil
}

// exit handles the end of a unit's program that nobody asked for.
func (m *Machine) exit(u *unit, cause error) {
	m.stop(u)
	u.journal = cause.Error()
	u.state = failed
	if u.file != nil && u.file.restart {
		m.schedule(u, restarting, restartDelay)
	}
}

func (m *Machine) stop(u *unit) {
	wasActive := u.state == active
	u.delayed = nil
	u.next = time.Time{}
	if u.state != failed {
		u.state = inactive
	}
	if !wasActive {
		return
	}
	switch {
	case u.name == eventsUnit:
		m.events = nil
	case u.program.Name == "etcd":
		m.etcd = nil
		m.world.regroup()
	case u.program.Name == "kubelet":
		m.kubelet = nil
	}
	m.world.touch()
}

// Runs reports whether a unit is active.
func (m *Machine) Runs(name string) (runs bool) {
	m.world.look(func() { runs = m.runs(name) })
	return runs
}
