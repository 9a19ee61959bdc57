package fake

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// Raft is reduced to its outcome: a commit reaches at once every member that
// the leader reaches, and no other, and an election takes no time.

// firstWrite is how long a first start takes to write to its new log. A kill before that leaves the log empty.
const firstWrite = 100 * time.Millisecond

var (
	errRemoved = errors.New("the member has been permanently removed from the cluster")
	errCorrupt = errors.New("etcdserver: corrupt cluster")
)

func (w *World) etcdServers() []*etcdServer {
	servers := make([]*etcdServer, 0, len(w.machines))
	for _, m := range w.machines {
		if m.etcd != nil {
			servers = append(servers, m.etcd)
		}
	}
	return servers
}

func (e *etcdServer) connects(other *etcdServer) bool {
	return e == other ||
		e.machine.cutOff == other.machine.cutOff && e.machine.world.handshake(e.peerIdentity(), other.peerIdentity())
}

// wasRemoved reports whether the member knows, or is told by a peer, that it is out.
func (e *etcdServer) wasRemoved() bool {
	return slices.ContainsFunc(e.machine.world.etcdServers(), func(other *etcdServer) bool {
		return other.cluster == e.cluster && slices.Contains(other.state.removed, e.member) && e.connects(other)
	}) || slices.Contains(e.state.removed, e.member)
}

func (w *World) runEtcd() {
	for _, e := range w.etcdServers() {
		m := e.machine
		switch {
		case !m.disk.Exists(e.dir() + walFile):
			m.exit(m.unit(e.unit), errors.New("failed to purge wal file: no such file or directory"))
		case e.first != nil && w.due(e.started.Add(firstWrite)):
			e.apply(e.first)
			e.first = nil
		case e.wasRemoved():
			m.exit(m.unit(e.unit), errRemoved)
		}
	}
	w.regroup()
	for _, e := range w.etcdServers() {
		if e.leader != nil {
			e.publish()
		}
	}
	w.runLeases()
	for _, m := range w.machines {
		m.runEvents()
	}
}

// regroup works out who leads whom. The member with the longest log stands first, and of equals the last leader.
func (w *World) regroup() {
	servers := w.etcdServers()
	rank := func(e *etcdServer) uint64 {
		if e.leader == e {
			return 2*e.state.index + 1
		}
		return 2 * e.state.index
	}
	slices.SortStableFunc(servers, func(a, b *etcdServer) int { return cmp.Compare(rank(b), rank(a)) })
	for len(servers) > 0 {
		candidate := servers[0]
		group := candidate.electorate(servers)
		if group == nil {
			candidate.leader = nil
			group = []*etcdServer{candidate}
		} else {
			for _, e := range group {
				e.follow(candidate)
			}
		}
		servers = slices.DeleteFunc(servers, func(e *etcdServer) bool { return slices.Contains(group, e) })
	}
}

// electorate returns the members that would follow a candidate, or nil if they are no quorum.
func (e *etcdServer) electorate(servers []*etcdServer) (group []*etcdServer) {
	votes := 0
	for _, other := range servers {
		member, listed := e.state.member(other.member)
		if !listed || other.cluster != e.cluster || len(other.state.members) == 0 || !e.connects(other) {
			continue
		}
		group = append(group, other)
		if !member.Learner {
			votes++
		}
	}
	if !e.state.votes(e.member) || votes <= len(e.state.voters())/2 {
		return nil
	}
	return group
}

func (e *etcdServer) follow(leader *etcdServer) {
	if e.leader == nil {
		e.joined = e.machine.world.now
	}
	e.leader = leader
	e.listening = true
	if e.state.birth != leader.state.birth && e.state.revision > 1 {
		// Raft takes equal IDs for a shared past, so the member keeps data that the others never had.
		e.flaw = e.state.birth
	}
	e.apply(leader.state)
}

func (e *etcdServer) apply(s *etcdState) {
	if e.state == s {
		return
	}
	e.state = s
	// A file that was lost or damaged under a running member stays so.
	file := e.dir() + databaseFile
	if strings.HasPrefix(e.machine.disk.Text(file), "db ") {
		e.machine.disk.Put(file, e.database.String())
	}
}

// publish records the member's name, and raises the cluster's version once every member has it.
func (e *etcdServer) publish() {
	if self, _ := e.state.member(e.member); len(self.ClientURLs) == 0 {
		e.commit(func(s *etcdState) {
			s.editMember(e.member, func(m *etcd.Member) {
				m.Name = e.flags["name"]
				m.ClientURLs = []string{etcd.ClientURL(e.machine.Address)}
			})
		})
	}
	group := e.group()
	if e != e.leader || len(group) < len(e.state.members) {
		return
	}
	oldest := slices.MinFunc(group, func(a, b *etcdServer) int { return semver.Compare(a.version, b.version) })
	if version := semver.MajorMinor(oldest.version); semver.Compare(version, e.state.version) > 0 {
		e.commit(func(s *etcdState) { s.version = version })
	}
}

// group lists the members that have this one's leader.
func (e *etcdServer) group() []*etcdServer {
	return slices.DeleteFunc(e.machine.world.etcdServers(), func(other *etcdServer) bool {
		return other.leader != e.leader
	})
}

// commit appends to the log of a member that has a leader. change must copy the maps and slices that it alters.
func (e *etcdServer) commit(change func(*etcdState)) {
	w := e.machine.world
	next := *e.state
	next.index++
	change(&next)
	state := w.keep(next)
	for _, member := range e.group() {
		member.apply(state)
	}
	w.touch()
}

// readable says why the keys cannot be read.
func (e *etcdServer) readable() error {
	if e.state.alarmed(etcd.Corrupt) {
		return errCorrupt
	}
	return nil
}

// write commits a change that takes space.
func (e *etcdServer) write(change func(*etcdState)) error {
	if e.state.alarmed(etcd.NoSpace) {
		return etcd.ErrFull
	}
	for _, member := range e.group() {
		if e.state.size(member.member) >= member.quota() {
			e.commit(func(s *etcdState) { s.raise(etcd.Alarm{Member: member.member, Kind: etcd.NoSpace}) })
			return etcd.ErrFull
		}
	}
	return e.erase(change)
}

// erase commits a change that a full etcd allows too.
func (e *etcdServer) erase(change func(*etcdState)) error {
	if err := e.readable(); err != nil {
		return err
	}
	e.commit(func(s *etcdState) {
		s.revision++
		change(s)
	})
	return nil
}
