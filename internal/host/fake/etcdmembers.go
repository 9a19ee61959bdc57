package fake

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// healthInterval is how long members must have been connected before etcd counts on them in a change of members.
const healthInterval = 5 * time.Second

var (
	errUnhealthy  = errors.New("etcdserver: unhealthy cluster")
	errNotStarted = errors.New("etcdserver: re-configuration failed due to not enough started members")
	errNoMember   = errors.New("etcdserver: member not found")
)

// peer returns the running member with an ID that shares this one's leader, or nil.
func (e *etcdServer) peer(id uint64) *etcdServer {
	for _, other := range e.group() {
		if other.member == id {
			return other
		}
	}
	return nil
}

// steadyVoters counts the voters, itself included, that the member has been connected to for long enough.
func (e *etcdServer) steadyVoters() (n int) {
	since := e.machine.world.now.Add(-healthInterval)
	for _, voter := range e.state.voters() {
		other := e.peer(voter.ID)
		if other == e || other != nil && !other.joined.After(since) && !e.joined.After(since) {
			n++
		}
	}
	return n
}

// addLearner derives the ID from the URL and the second, as etcd does.
func (e *etcdServer) addLearner(address string) error {
	w := e.machine.world
	url := etcd.PeerURL(address)
	learner := etcd.Member{ID: w.id(url, strconv.FormatInt(w.now.Unix(), 10)), PeerURLs: []string{url}, Learner: true}
	_, idExists := e.state.member(learner.ID)
	_, urlExists := e.view().At(address)
	switch {
	case e.steadyVoters() < len(e.state.voters()):
		return errUnhealthy
	case idExists:
		return errors.New("etcdserver: member ID already exist")
	case slices.Contains(e.state.removed, learner.ID):
		return errNoMember
	case urlExists:
		return errors.New("etcdserver: Peer URLs already exists")
	case len(e.state.voters()) < len(e.state.members):
		return errors.New("etcdserver: too many learner members in cluster")
	}
	e.commit(func(s *etcdState) { s.members = append(slices.Clip(s.members), learner) })
	return nil
}

func (e *etcdServer) promote(id uint64) error {
	member, listed := e.state.member(id)
	switch {
	case !listed:
		return errNoMember
	case !member.Learner:
		return errors.New("etcdserver: can only promote a learner member")
	case e.peer(id) == nil:
		return errors.New("etcdserver: can only promote a learner member which is in sync with leader")
	}
	e.commit(func(s *etcdState) { s.editMember(id, func(m *etcd.Member) { m.Learner = false }) })
	return nil
}

// mayRemove is etcd's strict check, which guards the quorum only against the loss of a member that is connected.
func (e *etcdServer) mayRemove(member etcd.Member) error {
	remaining := len(e.state.voters()) - 1
	switch {
	case member.Learner:
		return nil
	case remaining == 0:
		return errNotStarted
	case e.peer(member.ID) != nil && e.steadyVoters()-1 <= remaining/2:
		return errUnhealthy
	}
	return nil
}

func (e *etcdServer) remove(id uint64, by *Process) error {
	member, listed := e.state.member(id)
	if !listed {
		return errNoMember
	}
	if err := e.mayRemove(member); err != nil {
		return err
	}
	w := e.machine.world
	event := Ejected{By: by, Member: member}
	for _, other := range w.etcdServers() {
		if other.wal == (wal{e.cluster, id}) {
			event.Running = other.machine
		}
	}
	e.commit(func(s *etcdState) {
		s.members = slices.DeleteFunc(slices.Clone(s.members), func(m etcd.Member) bool { return m.ID == id })
		s.removed = append(slices.Clip(s.removed), id)
	})
	w.emit(event)
	return nil
}

func (e *etcdServer) moveLeader(to uint64) error {
	next := e.peer(to)
	switch {
	case e.leader != e:
		return errors.New("etcdserver: not leader")
	case !next.serves():
		return errors.New("etcdserver: bad leader transferee")
	}
	for _, member := range e.group() {
		member.leader = next
	}
	return nil
}
