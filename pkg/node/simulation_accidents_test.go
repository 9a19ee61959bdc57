package node

import (
	"path"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func (r *rig) powerOff(m *fake.Machine) {
	r.logf("%s loses power", m.Name)
	m.PowerOff()
}

func (s *simulation) cutPower() {
	for _, m := range s.some(s.machines()) {
		s.powerOff(m)
		if s.chance(50) {
			s.logf("%s boots", m.Name)
			m.Boot()
		}
	}
}

func (s *simulation) partition() {
	m := pick(s, s.machines()...)
	if s.chance(25) {
		s.logf("etcd is too slow for the commands on %s", m.Name)
		m.SlowEtcd(true)
		return
	}
	s.logf("%s is cut off", m.Name)
	s.world.Partition(m)
}

func (s *simulation) loseData() {
	for _, m := range s.some(s.machines(cluster.Etcd)) {
		pick(s, s.loseEtcdData, s.loseEtcdData, s.corruptEtcdData)(m)
	}
}

func (s *simulation) loseDisk() {
	for range 1 + s.random.IntN(2) {
		s.reimage(pick(s, s.machines()...))
	}
}

var records = []string{session.StateFile, session.KitFile, config.Home + "/ledger.json"}

func (s *simulation) damageRecords() {
	m := pick(s, s.machines()...)
	files := []string{pick(s, records...)}
	if s.chance(50) {
		files = append(files, path.Join(session.SpareDir, path.Base(files[0])))
	}
	harm := pick(s, truncate, (*memfs.Tree).Delete)
	s.logf("%s has %s damaged or deleted", m.Name, strings.Join(files, " and "))
	m.Edit(func(disk *memfs.Tree) {
		for _, file := range files {
			harm(disk, file)
		}
	})
}

func (s *simulation) fillEtcd() {
	if live := s.chance(30); s.world.FillEtcd(live) == nil {
		s.logf("etcd is full (of live data: %t)", live)
	}
}

// flawEtcd needs a sound majority, without which nobody could tell the flawed data from the true.
func (s *simulation) flawEtcd() {
	if members := s.machines(cluster.Etcd); len(members) > 2 && len(s.faults()) == 0 {
		m := pick(s, members...)
		s.logf("the data on %s silently changes", m.Name)
		m.FlawEtcd(s.chance(30))
	}
}
