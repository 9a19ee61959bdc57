package node

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// carryOut runs a `cluster` command, and may kill a node's job or cut its power meanwhile. If the
// cluster was well and the order is sound, it has to succeed with nothing more than watching it again.
func (s *simulation) carryOut(line string, sound bool) (ok bool) {
	planes := s.machines(cluster.ControlPlane)
	origin := pick(s, planes...)
	var crash jobCrash
	if s.chance(60) {
		crash.machine = pick(s, origin, pick(s, s.machines()...))
		crash.skip = s.random.IntN(2)
		crash.Crash = fake.Crash{AtChange: 1 + s.random.IntN(pick(s, 20, 150)), PowerCut: s.chance(50)}
	}
	wasWell := s.pristine && len(s.faults()) == 0
	s.guard.protect(crash.PowerCut, func() {
		s.withAgents(crash, func() {
			o := s.watch(origin, line)
			if o.killed {
				time.Sleep(time.Minute)
				o = s.watch(pick(s, planes...), "cluster wait")
			}
			if ok = o.ok(); o.err != nil && strings.Contains(o.err.Error(), "the operation goes on") {
				s.watch(origin, "cluster cancel")
			}
			time.Sleep(time.Minute) // For a node that was away.
		})
	})
	s.want(ok || !sound || !wasWell, "%s did not succeed on a cluster that was well", line)
	return ok
}

func (s *simulation) orderApplication() {
	if !s.carryOut("cluster load shop", true) {
		return
	}
	if s.pristine {
		s.wantApplication("shop", true)
	}
	if s.chance(50) && s.carryOut("cluster unload shop", true) && s.pristine {
		s.wantApplication("shop", false)
	}
}

func (r *rig) wantApplication(name string, loaded bool) {
	r.t.Helper()
	for _, m := range r.machines() {
		has := slices.ContainsFunc(r.must(m.Name, "apps").result.(*Applications).Bundles,
			func(a Application) bool { return a.Name == name })
		r.want(has == loaded, "%s has %s: %t", m.Name, name, has)
	}
}

func (s *simulation) orderSettings() {
	next := choose(s.random, settings)
	if next.value == fake.SlowlyFatalValue && len(s.faults()) > 0 {
		next.value = fake.FatalValue
	}
	s.set(next)
	s.carryOut("cluster apply KITS", !next.isBad())
	if next.isBad() {
		s.correctSettings()
	}
}

func (s *simulation) orderUpgrade() {
	s.target = cmp.Or(s.target, choose(s.random, targets))
	if s.carryOut("cluster upgrade "+s.target, s.target == corrected(s.target)) {
		s.takeBackup(s.machines(cluster.Etcd)[0])
		return
	}
	s.pristine = false
	switch s.random.IntN(3) { // Otherwise it is left to the advice.
	case 0:
		s.carryOut("cluster upgrade --abort", false)
	case 1:
		s.fixUpgrade()
		s.carryOut("cluster upgrade "+s.target+" --kit KITS", false)
	}
}

// joinWithAKit adds a worker that has no bundle.
func (s *simulation) joinWithAKit() {
	worker := s.newNode(cluster.Node{Name: "w", Roles: []cluster.Role{cluster.Worker}})
	s.disturb(onEach("up --kit KITS", s.addNodes(worker)...), 110)
	s.settle()
}
