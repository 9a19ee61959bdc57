package node

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
)

// simulation is one random history.
type simulation struct {
	*rig
	random *rand.Rand
	// added counts the nodes that the history has added.
	added int
	// pristine is true until anything has happened to a running cluster.
	pristine bool
}

// weighted is a choice, and how often it is taken against the others.
type weighted[T any] struct {
	weight int
	value  T
}

func choose[T any](random *rand.Rand, choices []weighted[T]) T {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := random.IntN(total)
	for _, c := range choices {
		if n -= c.weight; n < 0 {
			return c.value
		}
	}
	panic("the weights do not add up")
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

// within returns a time up to a limit.
func (s *simulation) within(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

// some returns one or more of the machines, in any order.
func (s *simulation) some(machines []*fake.Machine) []*fake.Machine {
	s.random.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	return machines[:1+s.random.IntN(len(machines))]
}

// mostlyAll returns the machines, or now and then forgets some.
func (s *simulation) mostlyAll(machines []*fake.Machine) []*fake.Machine {
	if s.chance(15) {
		return s.some(machines)
	}
	return machines
}

func newSimulation(t *testing.T, seed int) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(uint64(seed), 0))}
	shape := choose(s.random, []weighted[*topology]{{3, single}, {4, stacked}, {3, dedicated}})
	if s.chance(10) {
		s.rig = blank(t, clusterFile{nodes: shape.nodes})
		s.logf("blank hosts for %s", shape.name)
	} else {
		s.rig = installed(t, shape)
		s.pristine = true
		s.logf("a running cluster of %s", shape.name)
	}
	s.givesUp = s.chance(50)
	return s
}

// moves are what happens in a history: the operator's commands, and then the accidents.
var moves = []weighted[func(*simulation)]{
	{3, (*simulation).repeatUp},
	{12, (*simulation).changeSettings},
	{7, (*simulation).upgrade},
	{5, (*simulation).add},
	{5, (*simulation).remove},
	{5, (*simulation).replace},
	{3, (*simulation).rotate},
	{2, (*simulation).renew},
	{7, (*simulation).backUp},
	{6, (*simulation).restore},
	{4, (*simulation).recoverQuorum},
	{7, (*simulation).resetSome},
	{3, (*simulation).reinstallAllButOne},
	{3, (*simulation).repairSome},
	{3, (*simulation).askHealth},
	{2, (*simulation).orderApplication},
	{2, (*simulation).orderSettings},
	{2, (*simulation).orderUpgrade},
	{2, (*simulation).joinWithAKit},

	{6, (*simulation).cutPower},
	{4, (*simulation).partition},
	{8, (*simulation).loseData},
	{4, (*simulation).loseDisk},
	{5, (*simulation).damageRecords},
	{3, (*simulation).fillEtcd},
	{2, (*simulation).flawEtcd},
}

// play makes a few moves, with a write after each.
func (s *simulation) play() {
	if s.backup == "" {
		s.install()
	}
	for range 1 + s.random.IntN(4) {
		if s.t.Failed() {
			return
		}
		choose(s.random, moves)(s)
		s.pristine = false
		time.Sleep(s.within(8 * time.Second))
		s.write()
	}
}

// disturb runs commands at about the same time, and may kill one, cut its power or split the network under them.
// changes is about how many changes each makes. It reports whether all succeeded.
func (s *simulation) disturb(list []order, changes int) bool {
	return allOK(s.disturbed(list, changes).run())
}

// batch is some commands, and the trouble that they will meet.
type batch struct {
	*simulation
	list []order
	// cutOff is partitioned from the others for a while, from splitAt.
	cutOff            *fake.Machine
	splitAt, splitFor time.Duration
	cutsPower         bool
	// writeAt is when a user writes, in the midst of it.
	writeAt time.Duration
}

func (s *simulation) disturbed(list []order, changes int) *batch {
	b := &batch{simulation: s, list: list, writeAt: s.within(10 * time.Second)}
	if len(list) == 0 {
		return b
	}
	for i := range list {
		list[i].delay = s.within(3 * time.Second)
	}
	switch victim := &list[s.random.IntN(len(list))]; {
	case s.chance(45):
		b.cutsPower = s.chance(40)
		victim.crash = fake.Crash{AtChange: 1 + s.random.IntN(changes), PowerCut: b.cutsPower}
	case s.chance(15):
		b.cutOff = pick(s, s.machines()...)
		b.splitAt = s.within(15 * time.Second)
		b.splitFor = s.within(time.Minute)
	}
	if s.chance(15) {
		b.list = append(b.list, s.agentRounds(s.within(10*time.Second))...)
	}
	return b
}

func (b *batch) run() []outcome {
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() {
		time.Sleep(b.writeAt)
		b.write()
	})
	if b.cutOff != nil {
		meanwhile.Go(func() {
			time.Sleep(b.splitAt)
			b.logf("%s is cut off for %s", b.cutOff.Name, b.splitFor)
			b.world.Partition(b.cutOff)
			time.Sleep(b.splitFor)
			b.world.Partition()
		})
	}
	outcomes := b.start(b.list...)
	meanwhile.Wait()
	for i, o := range outcomes {
		if o.killed && o.crash.PowerCut && b.chance(70) {
			b.logf("%s boots", o.machine.Name)
			o.machine.Boot()
		}
		if o.line != agentRound && (o.killed && b.chance(40) || o.ok() && b.chance(4)) {
			outcomes[i] = b.rig.run(o.machine, o.line)
		}
	}
	return outcomes
}

// change is disturb for commands that must not take the cluster down.
func (s *simulation) change(list []order, changes int) (ok bool) {
	b := s.disturbed(list, changes)
	s.guard.protect(b.cutsPower || b.cutOff != nil, func() { ok = allOK(b.run()) })
	return ok
}
