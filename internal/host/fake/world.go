// Package fake is a network of machines in memory, on which the node's real operations run.
//
// A machine acts only on what is on its disk: systemd reads the unit files, the
// kubelet the manifests, and etcd its data folder. A program's file says which
// program it is; see Program.
//
// A world must be used inside a testing/synctest bubble. It has no goroutine of
// its own: each call first plays out what has happened since the last. Each
// process makes its calls at instants that no other uses, so a run can be repeated.
package fake

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
)

// reaction is how long programs take to notice a change.
const reaction = 200 * time.Millisecond

// World is some machines and the network between them.
type World struct {
	// Observe, if set, is told of events as they happen. It must not call the world.
	Observe func(Event)
	// Installer runs nodeinstall for a one-shot unit, or for another nodeinstall.
	Installer func(ctx context.Context, h host.Host, args []string, log io.Writer) error
	// BundleService starts that service for one connection.
	BundleService func(host.Host) BundleService
	// RunsVirtualIP is true if the test runs the service of the virtual IP, which the world otherwise stands in for.
	RunsVirtualIP bool

	mu  sync.Mutex
	now time.Time
	// Restarting a unit is cheap and frequent, so it does not wake the rest.
	unitsAlarm, clusterAlarm alarm

	machines  []*Machine
	processes int

	// states are all that any etcd has held. A database file names one of them.
	states []*etcdState
	ids    map[string]uint64
	births int
	leases []*lease

	// hasRequests is true once a test has asked for a certificate. The model's kubelets never do.
	hasRequests atomic.Bool

	podRanges int
	// silentSince is when each node's kubelet stopped reporting.
	silentSince map[string]time.Time
	available   Availability
}

// alarm is the next time at which something is due, or zero.
type alarm struct{ at time.Time }

func (a *alarm) set(at time.Time) {
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
	}
}

func (a *alarm) rings(now time.Time) bool { return !a.at.IsZero() && !a.at.After(now) }

// NewWorld returns a world with no machines.
func NewWorld() *World {
	return &World{now: time.Now(), ids: map[string]uint64{}, silentSince: map[string]time.Time{}}
}

// Clone copies a world in which no process runs, and sleeps until the bubble's clock has reached the world's.
func (w *World) Clone() *World {
	time.Sleep(time.Until(w.now))
	copied := &World{
		now:          w.now,
		unitsAlarm:   w.unitsAlarm,
		clusterAlarm: w.clusterAlarm,
		processes:    w.processes,
		states:       slices.Clip(w.states),
		ids:          maps.Clone(w.ids),
		births:       w.births,
		podRanges:    w.podRanges,
		silentSince:  maps.Clone(w.silentSince),
		available:    w.available,
	}
	for _, m := range w.machines {
		copied.machines = append(copied.machines, m.clone(copied))
	}
	for _, m := range copied.machines {
		if m.etcd != nil && m.etcd.leader != nil {
			m.etcd.leader = copied.at(m.etcd.leader.machine.Address).etcd
		}
	}
	return copied
}

// Machines lists the machines in the order in which they were added.
func (w *World) Machines() []*Machine { return slices.Clone(w.machines) }

// look runs a function on the world as it is now.
func (w *World) look(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(time.Now())
	do()
}

// CatchUp plays out what has happened since the last call.
func (w *World) CatchUp() { w.look(func() {}) }

// edit is look for a function that changes something.
func (w *World) edit(do func()) {
	w.look(func() {
		do()
		w.regroup()
		w.touch()
	})
}

func (w *World) advance(until time.Time) {
	if until.Sub(w.now) > time.Hour { // Certificates may have expired.
		w.clusterAlarm.set(until)
	}
	for {
		next := w.unitsAlarm
		if !w.clusterAlarm.at.IsZero() {
			next.set(w.clusterAlarm.at)
		}
		if !next.rings(until) {
			break
		}
		w.now = next.at
		w.tick()
	}
	w.now = until
}

func (w *World) tick() {
	if w.unitsAlarm.rings(w.now) {
		w.unitsAlarm = alarm{}
		for _, m := range w.machines {
			m.superviseUnits()
		}
	}
	if !w.clusterAlarm.rings(w.now) {
		return
	}
	w.clusterAlarm = alarm{}
	w.runEtcd()
	for _, m := range w.machines {
		m.runStaticPods()
	}
	w.runKubernetes()
	w.noteAvailability()
}

// touch has the programs look at the world again.
func (w *World) touch() { w.clusterAlarm.set(w.now.Add(reaction)) }

// due reports whether a time has come. If not, the programs look again when it has.
func (w *World) due(at time.Time) bool {
	if at.After(w.now) {
		w.clusterAlarm.set(at)
	}
	return !at.After(w.now)
}

// at returns the running machine that has an address, or nil.
func (w *World) at(address string) *Machine {
	for _, m := range w.machines {
		if m.on && m.Address == address {
			return m
		}
	}
	return nil
}

// Partition cuts some machines off from the others, and ends any earlier partition.
func (w *World) Partition(minority ...*Machine) {
	w.edit(func() {
		for _, m := range w.machines {
			m.cutOff = slices.Contains(minority, m)
		}
	})
}

// id stands in for etcd's hashes: the same inputs give the same ID, and others
// another. Unlike a hash of a random token, it is the same in a repeated run.
func (w *World) id(inputs ...string) uint64 {
	key := strings.Join(inputs, "\x00")
	if w.ids[key] == 0 {
		w.ids[key] = uint64(len(w.ids)+1) * 0x9e3779b97f4a7c15
	}
	return w.ids[key]
}
