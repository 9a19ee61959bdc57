package node

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
)

// guard watches the guarantees. It judges by what happens on the machines, never by what the installer reports.
type guard struct {
	rig *rig

	// mu guards the rest. The world calls observe with its own lock held, so mu is never held across a call of the world.
	mu sync.Mutex
	// births are those of etcd's clusters, by their IDs.
	births map[string]int
	// writes are the acknowledged ones that nobody has given up, with the births of the clusters that took them.
	writes map[string]int
	// newest is the last birth that an operator has asked for.
	newest int
	// unasked is the last birth of an empty cluster on a new disk, while a member had not been reset.
	unasked int
	// broken are the births of which a member has been reset, or has lost its data by an accident.
	broken map[int]bool
	// members have held etcd's data since their last reset, and traced since their disks were new.
	members, traced map[string]bool
	// forced are the machines that were given --new-cluster.
	forced map[string]bool
	// unreset were members when a machine that knew of the cluster started an empty one.
	unreset []*fake.Machine

	// removals are by the names of the nodes.
	removals map[string]removalBy

	// protects is set while a change is made to a cluster that was healthy.
	protects *protection
	// poisoned lists, for a file, the servers on which it holds what cannot work.
	poisoned       map[string][]string
	deletedBackups []deletedBackup
}

// removalBy is the machine that removed a node, and the newest birth at that time.
type removalBy struct {
	witness *fake.Machine
	birth   int
}

// protection says what a change must leave running.
type protection struct {
	fake.Availability
	servers []*fake.Machine
}

func newGuard(r *rig) *guard {
	return &guard{
		rig:      r,
		births:   map[string]int{},
		writes:   map[string]int{},
		broken:   map[int]bool{},
		removals: map[string]removalBy{},
		members:  map[string]bool{},
		traced:   map[string]bool{},
		forced:   map[string]bool{},
		poisoned: map[string][]string{},
	}
}

func (g *guard) inherit(original *guard) {
	maps.Copy(g.births, original.births)
	maps.Copy(g.writes, original.writes)
	maps.Copy(g.members, original.members)
	maps.Copy(g.traced, original.traced)
	g.newest = original.newest
}

func (g *guard) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *guard) observe(event fake.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch e := event.(type) {
	case fake.Born:
		g.born(e)
	case fake.Ejected:
		g.ejected(e)
	case fake.Wrote:
		g.wrote(e)
	case fake.Deleted:
		g.deleted(e)
	case fake.Availability:
		if p := g.protects; p != nil && (p.Quorum && !e.Quorum || p.API && !e.API) {
			g.rig.failf("a change took the cluster down: quorum %t, API %t", e.Quorum, e.API)
			g.protects = nil
		}
	}
}

// begin notes the start of a command, and returns what judges its end.
func (g *guard) begin(m *fake.Machine, c commandLine) func(outcome) {
	var faults func() []string
	switch c.name {
	case "status":
		faults = func() []string { return g.rig.faultsSeenFrom(m) }
	case "check":
		faults = func() []string { return g.rig.faultsCheckedFrom(m) }
	case "up":
		g.locked(func() { g.forced[m.Name] = c.opts.NewCluster })
	case "reset":
		g.endanger(m)
		g.locked(func() {
			g.members[m.Name] = false
			g.loseWitness(m)
		})
	}
	if faults == nil {
		return func(o outcome) { g.noteMember(o, c) }
	}
	before := faults()
	return func(o outcome) {
		// What was wrong for only a part of the command may rightly have been missed.
		lasting := slices.DeleteFunc(faults(), func(fault string) bool { return !slices.Contains(before, fault) })
		if o.ok() && len(lasting) > 0 {
			g.rig.failf("%s on %s says that all is well, but %s", c.name, m.Name, strings.Join(lasting, ", and "))
		}
	}
}

// noteMember counts a machine as a member once its install has succeeded.
func (g *guard) noteMember(o outcome, c commandLine) {
	installs := c.name == "up" || c.name == "etcd restore"
	if installs && o.ok() && !c.opts.DryRun && o.machine.Truth().Serves {
		g.locked(func() {
			g.members[o.machine.Name] = true
			g.traced[o.machine.Name] = true
		})
	}
}

func (g *guard) forget(m *fake.Machine) {
	g.locked(func() {
		g.members[m.Name] = false
		g.traced[m.Name] = false
		g.loseWitness(m)
		for file := range g.poisoned {
			g.cure(m, file)
		}
	})
}

func (g *guard) loseWitness(m *fake.Machine) {
	for name, removal := range g.removals {
		if removal.witness == m {
			g.removals[name] = removalBy{birth: removal.birth}
		}
	}
}

// staysRemoved is false for a node whose removal a restore has taken back, with no witness left to repeat it.
func (g *guard) staysRemoved(name string) bool {
	removal, removed := g.removals[name]
	return removed && (removal.birth == g.newest || g.rig.has(removal.witness))
}

// ejected allows `remove` the member that it names, and any other command only the dead member at its own address.
func (g *guard) ejected(e fake.Ejected) {
	args := e.By.Args
	name := e.Member.Name
	if e.Running != nil {
		name = e.Running.Name
	}
	allowed := e.Running == nil && e.Member.At(e.By.Machine.Address)
	if args[0] == "remove" {
		allowed = name == args[1] || name == ""
	}
	if !allowed {
		g.rig.failf("%q on %s ejected the member %s from etcd", strings.Join(args, " "), e.By.Machine.Name, name)
	}
}

var (
	// takesEffect matches the files that a program would start with.
	takesEffect = regexp.MustCompile(`^(/etc/systemd/system|/etc/kubernetes/manifests|/usr/local/bin)/[^/]+$`)
	poisons     = [][]byte{[]byte(fake.FatalValue), []byte(fake.UnknownFlag), []byte(`"Broken":true`)}
)

func (g *guard) wrote(e fake.Wrote) {
	m := e.By.Machine
	if !takesEffect.MatchString(e.Path) {
		return
	}
	g.cure(m, e.Path)
	isPoisoned := slices.ContainsFunc(poisons, func(poison []byte) bool { return bytes.Contains(e.Data, poison) })
	if !isPoisoned || g.protects == nil || !slices.Contains(g.protects.servers, m) {
		return
	}
	g.poisoned[e.Path] = append(g.poisoned[e.Path], m.Name)
	if servers := g.poisoned[e.Path]; len(servers) > 1 {
		g.rig.failf("a bad %s is on disk on %s at once", e.Path, strings.Join(servers, " and "))
	}
}

func (g *guard) cure(m *fake.Machine, file string) {
	g.poisoned[file] = slices.DeleteFunc(g.poisoned[file], func(name string) bool { return name == m.Name })
}

// protect holds the commands that a function runs to the guarantee that a change cannot take the
// cluster down. With disturbed, something else may, and only the bad files are counted.
func (g *guard) protect(disturbed bool, change func()) {
	r := g.rig
	if len(r.faults()) > 0 || len(r.spared) > 0 || slices.ContainsFunc(r.gone, r.isListed) {
		change()
		return
	}
	p := &protection{servers: r.machines(cluster.Etcd, cluster.ControlPlane)}
	p.Quorum = !disturbed && len(r.machines(cluster.Etcd)) > 2
	p.API = p.Quorum && len(r.machines(cluster.ControlPlane)) > 1
	g.locked(func() { g.protects = p })
	change()
	r.world.CatchUp()
	g.locked(func() { g.protects = nil })
}

func (r *rig) isListed(m *fake.Machine) bool {
	return slices.ContainsFunc(r.nodes, membership.Named(m.Name))
}
