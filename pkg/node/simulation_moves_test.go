package node

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// ups returns the orders that install some machines, or bring them to the current kits.
func (r *rig) ups(machines ...*fake.Machine) (list []order) {
	for _, m := range machines {
		list = append(list, order{machine: m, line: "up " + r.bundleFor(m) + " --kit KITS"})
	}
	return list
}

func (s *simulation) install() { s.disturb(s.ups(s.mostlyAll(s.machines())...), 130) }

func (s *simulation) repeatUp() { s.change(s.ups(s.some(s.machines())...), 6) }

var settings = []weighted[setting]{
	{2, setting{"api", oldFlag, "true"}},
	{2, setting{"etcd", "heartbeat-interval", "200"}},
	{1, setting{"kubelet", "v", "2"}},
	{1, setting{"api", fake.UnknownFlag, "2h"}},
	{1, setting{"etcd", fake.UnknownFlag, "1"}},
	{3, setting{"api", "event-ttl", fake.FatalValue}},
	{3, setting{"etcd", "heartbeat-interval", fake.FatalValue}},
	{1, setting{"api", "event-ttl", fake.SlowlyFatalValue}},
	{1, setting{"etcd", "heartbeat-interval", fake.SlowlyFatalValue}},
	{1, setting{"scheduler", "v", fake.FatalValue}},
	{1, setting{"kubelet", "v", fake.FatalValue}},
	{1, setting{"kubeProxy", "v", fake.FatalValue}},
}

func (s *simulation) changeSettings() {
	next := choose(s.random, settings)
	// A program that dies slowly passes a first install, and then flaps. Only installed nodes are given one.
	slow := next.value == fake.SlowlyFatalValue
	if slow && len(s.faults()) > 0 {
		next.value = fake.FatalValue
	}
	s.set(next)
	s.change(s.ups(s.mostlyAll(s.machines())...), 30)
	if slow || next.isBad() && s.chance(80) {
		s.correctSettings()
	}
}

var targets = []weighted[string]{
	{3, patchBundle}, {1, "patch-etcd-crashes"}, {1, "patch-api-crashes"}, {1, "patch-kubelet-crashes"},
	{3, minorBundle}, {1, "minor-etcd-crashes"}, {1, "minor-api-crashes"}, {1, "minor-flag-crashes"},
}

func (s *simulation) upgrade() {
	if s.target == "" {
		s.target = choose(s.random, targets)
	}
	if s.change(onEach("upgrade "+s.target, s.mostlyAll(s.machines())...), 110) {
		s.takeBackup(s.machines(cluster.Etcd)[0])
		return
	}
	switch s.random.IntN(4) { // Otherwise it is left to the advice.
	case 0:
		s.disturb(onEach("upgrade --abort", s.mostlyAll(s.machines())...), 30)
	case 1:
		s.fixUpgrade()
		s.change(onEach("upgrade "+s.target+" --kit KITS", s.machines()...), 110)
	}
}

// newNode returns one like an existing node, with a name and an address of its own.
func (s *simulation) newNode(like cluster.Node) cluster.Node {
	s.added++
	return nodeAt(strings.TrimRight(like.Name, "0123456789")+strconv.Itoa(3+s.added), 30+s.added, like.Roles...)
}

func (s *simulation) add() {
	like := pick(s, s.nodes[0], cluster.Node{Name: "w", Roles: []cluster.Role{cluster.Worker}})
	s.grow(s.newNode(like))
}

// grow installs a node, and a further etcd node if their number would be even, which cluster.yaml refuses.
func (s *simulation) grow(n cluster.Node) {
	nodes := []cluster.Node{n}
	members := (&cluster.Cluster{Nodes: slices.Concat(s.nodes, nodes)}).With(cluster.Etcd)
	if len(members)%2 == 0 {
		nodes = append(nodes, s.newNode(members[0]))
	}
	s.disturb(s.ups(s.addNodes(nodes...)...), 110)
	s.settle()
}

// removable returns a node that is not the last of its kind and a control plane that could remove it, if there is one.
func (s *simulation) removable() (victim cluster.Node, from *fake.Machine) {
	victim = pick(s, s.nodes...)
	others := func(role cluster.Role) []*fake.Machine {
		return slices.DeleteFunc(s.machines(role), func(m *fake.Machine) bool { return m.Name == victim.Name })
	}
	if len(others(cluster.Etcd)) == 0 || len(others(cluster.ControlPlane)) == 0 {
		return victim, nil
	}
	return victim, pick(s, others(cluster.ControlPlane)...)
}

func (s *simulation) remove() {
	victim, from := s.removable()
	if from == nil {
		return
	}
	if s.chance(40) {
		s.destroy(s.machine(victim.Name))
	}
	s.disturb(onEach("remove "+victim.Name, from), 12)
}

// replace puts a new machine at the address of a dead one, and may then repeat the removal.
func (s *simulation) replace() {
	victim, from := s.removable()
	if from == nil {
		return
	}
	s.destroy(s.machine(victim.Name))
	time.Sleep(45 * time.Second)
	if !s.disturb(onEach("remove "+victim.Name, from), 12) {
		return
	}
	successor := s.newNode(victim)
	successor.Address = victim.Address
	s.grow(successor)
	if s.chance(60) {
		s.run(from, "remove "+victim.Name)
	}
}

func (s *simulation) rotate() {
	for range 1 + s.random.IntN(3) {
		if !s.rotating {
			s.site = s.site.rotate()
			s.logf("the site folder is at stage %d of a CA rotation", s.site.stage)
		}
		if s.rotating = !s.change(onEach("certs rotate-ca --kit KITS", s.machines()...), 35); s.rotating {
			return
		}
	}
}

func (s *simulation) renew() {
	s.change(onEach("certs renew", s.some(s.machines(cluster.Etcd, cluster.ControlPlane))...), 30)
}

// backUp takes enough backups for the oldest to be pruned.
func (s *simulation) backUp() {
	m := pick(s, s.machines(cluster.Etcd)...)
	for range 1 + s.random.IntN(3) {
		s.disturb(onEach("etcd backup", m), 4)
		s.write()
	}
}

func (s *simulation) restore() {
	if s.backup == "" {
		return
	}
	s.restores++
	var list []order
	for _, m := range s.mostlyAll(s.machines(cluster.Etcd)) {
		list = append(list, order{machine: m, line: s.restoreLine(m)})
	}
	s.disturb(list, 30)
}

// recoverQuorum runs `etcd recover`, whether the quorum is lost or not.
func (s *simulation) recoverQuorum() {
	members := s.machines(cluster.Etcd)
	survivor := pick(s, members...)
	for _, m := range members {
		switch {
		case m == survivor || s.chance(15):
		case s.chance(50):
			s.loseEtcdData(m)
		default:
			s.powerOff(m)
		}
	}
	s.disturb(onEach("etcd recover", survivor), 20)
}

func (s *simulation) resetSome() {
	machines := s.some(s.machines())
	s.disturb(onEach("reset", machines...), 70)
	if s.chance(70) {
		s.disturb(s.ups(machines...), 130)
	}
}

// reinstallAllButOne resets and installs the members while one, with the cluster's data, is silent.
func (s *simulation) reinstallAllButOne() {
	members := s.machines(cluster.Etcd)
	silent := pick(s, members...)
	s.powerOff(silent)
	others := slices.DeleteFunc(members, func(m *fake.Machine) bool { return m == silent })
	s.runAll("reset", others...)
	list := s.ups(others...)
	if s.chance(30) {
		for i := range list {
			list[i].line += " --new-cluster"
		}
	}
	s.disturb(list, 130)
}

func (s *simulation) repairSome() { s.disturb(onEach("repair", s.some(s.machines())...), 15) }

// askHealth gives the guard the chance to catch a false "all is well" in the midst of trouble.
func (s *simulation) askHealth() {
	s.run(pick(s, s.machines()...), pick(s, "status", "status", "check"))
}
