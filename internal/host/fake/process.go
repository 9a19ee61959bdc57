package fake

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
)

const (
	// latency is the longest that a call takes. It is prime, so that no timeout ends at the instant of a call.
	latency = 1_000_003 * time.Nanosecond
	// slotWidth keeps the instants of different processes apart.
	slotWidth = 101 * time.Nanosecond
)

// ErrKilled is what every call of a dead process returns.
var ErrKilled = errors.New("the process was killed")

// Crash is the death that awaits a process.
type Crash struct {
	// AtChange counts the calls that change something. The process dies in place of that one. Zero means never.
	AtChange int
	// PowerCut takes the machine down with it.
	PowerCut bool
}

// Process is one run of nodeinstall.
type Process struct {
	Machine *Machine
	// Args are its command line. The world does not read them.
	Args []string

	world   *World
	slot    time.Duration
	cancel  context.CancelCauseFunc
	crash   Crash
	changes int
	dead    bool
	chains  sync.Map
}

// Start begins a process, whose context ends when it dies. On a machine that is off, it is dead already.
func (m *Machine) Start(ctx context.Context, args []string, crash Crash) (context.Context, *Process) {
	return m.start(ctx, args, crash, -1)
}

// start gives the process a slot of its own, unless it is given another's.
func (m *Machine) start(
	ctx context.Context, args []string, crash Crash, slot time.Duration,
) (context.Context, *Process) {
	w := m.world
	ctx, cancel := context.WithCancelCause(ctx)
	p := &Process{Machine: m, Args: args, world: w, slot: slot, cancel: cancel, crash: crash}
	w.look(func() {
		if slot < 0 {
			w.processes++
			p.slot = time.Duration(w.processes) * slotWidth % latency
		}
		m.processes = append(m.processes, p)
		if !m.on {
			p.die()
		}
	})
	return ctx, p
}

// Host returns the machine as the process sees it, once it is the process's first turn.
func (p *Process) Host() host.Host {
	p.awaitSlot()
	return p.host()
}

func (p *Process) host() host.Host {
	return host.Host{
		Files:    files{p},
		Commands: commands{p},
		Units:    units{p},
		Runtime:  runtime{p},
		Kernel:   kernel{p},
		Network:  network{p},
		Peers:    peers{p},
	}
}

// End ends the process, and reports whether it had died before.
func (p *Process) End() (killed bool) {
	p.world.look(func() {
		killed = p.dead
		p.die()
	})
	return killed
}

// Changes counts the calls so far that a Crash could have replaced.
func (p *Process) Changes() (n int) {
	p.world.look(func() { n = p.changes })
	return n
}

func (p *Process) die() {
	m := p.Machine
	p.dead = true
	p.cancel(ErrKilled)
	m.processes = slices.DeleteFunc(m.processes, func(other *Process) bool { return other == p })
	maps.DeleteFunc(m.locks, func(_ string, holder *Process) bool { return holder == p })
	if m.announcer != nil && m.announcer.process == p {
		m.announcer = nil
	}
	if len(p.world.leases) > 0 {
		p.world.touch()
	}
}

func (p *Process) awaitSlot() {
	phase := (time.Duration(time.Now().UnixNano()) - p.slot) % latency
	time.Sleep(latency - phase)
}

// now makes a call that takes no time. Files need that, as they are used while mutexes are held.
func (p *Process) now(do func() error) (err error) {
	p.world.look(func() {
		err = ErrKilled
		if !p.dead {
			err = do()
		}
	})
	return err
}

// changing marks a call as one that changes something, in place of which the process may crash.
func (p *Process) changing(do func() error) func() error {
	return func() error {
		p.changes++
		if p.changes != p.crash.AtChange {
			return do()
		}
		p.die()
		if p.crash.PowerCut {
			p.Machine.powerOff()
		}
		return ErrKilled
	}
}

// silence is the lack of an answer, which a client bears for a while before it gives up with an error.
type silence struct {
	error
	patience time.Duration
}

// call makes a request of another program. It is tried again each second for as long as it meets silence.
func (p *Process) call(ctx context.Context, do func() error) error {
	for waited := time.Duration(0); ; waited += time.Second {
		p.awaitSlot()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := p.now(do)
		silent, isSilent := errors.AsType[silence](err)
		if !isSilent {
			return err
		}
		if waited >= silent.patience {
			return silent.error
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return silent.error
		}
	}
}

// ask is call for a request that has a result.
func ask[T any](ctx context.Context, p *Process, do func() (T, error)) (result T, err error) {
	err = p.call(ctx, func() (err error) {
		result, err = do()
		return err
	})
	return result, err
}

// read is now for a request that has a result.
func read[T any](p *Process, do func() (T, error)) (result T, err error) {
	err = p.now(func() (err error) {
		result, err = do()
		return err
	})
	return result, err
}
