package fake

import (
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// etcdState is an etcd cluster's replicated state at one point of its log. Once committed, it never changes.
type etcdState struct {
	// number is its place in World.states.
	number int
	// birth counts the bootstrap or rebuild that it descends from.
	birth int
	index uint64
	// version is the cluster's minor version, below which no member starts.
	version string

	members []etcd.Member
	removed []uint64
	alarms  []etcd.Alarm
	lock    *lease

	revision, compacted int64
	// live and history are the bytes of current and of older revisions, and
	// freed those that each member's file still takes after a compaction.
	live, history int64
	freed         map[uint64]int64

	keys map[string]string
	api  apiState
}

func (s *etcdState) member(id uint64) (etcd.Member, bool) {
	for _, m := range s.members {
		if m.ID == id {
			return m, true
		}
	}
	return etcd.Member{}, false
}

func (s *etcdState) votes(id uint64) bool {
	m, listed := s.member(id)
	return listed && !m.Learner
}

func (s *etcdState) voters() []etcd.Member { return etcd.Cluster{Members: s.members}.Voters() }

func (s *etcdState) alarmed(kind string) bool {
	return slices.ContainsFunc(s.alarms, func(a etcd.Alarm) bool { return a.Kind == kind })
}

func (s *etcdState) size(member uint64) int64 { return s.live + s.history + s.freed[member] }

func (s *etcdState) raise(a etcd.Alarm) {
	if !slices.Contains(s.alarms, a) {
		s.alarms = append(slices.Clip(s.alarms), a)
	}
}

func (s *etcdState) editMember(id uint64, edit func(*etcd.Member)) {
	s.members = slices.Clone(s.members)
	edit(&s.members[slices.IndexFunc(s.members, func(m etcd.Member) bool { return m.ID == id })])
}

// with returns a copy of a map that has one more entry.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	copied := make(map[K]V, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = value
	return copied
}

// without returns a copy of a map that lacks an entry.
func without[K comparable, V any](m map[K]V, key K) map[K]V {
	copied := maps.Clone(m)
	delete(copied, key)
	return copied
}

func (w *World) keep(s etcdState) *etcdState {
	s.number = len(w.states)
	w.states = append(w.states, &s)
	return &s
}
