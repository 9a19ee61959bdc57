// Package events keeps the second etcd cluster of etcd.separateEvents.
//
// Events are disposable, so this cluster is never mended, grown or shrunk. One record in the main
// etcd names its members and its token. Any change of members, and any member's loss of its data,
// gives a new token, and each member then deletes its data and starts on the same seed.
//
// The record also lists the API servers that use the cluster. One enters that list before it gets
// the flag, and leaves it after it runs without. Members leave only while the list is empty. So the
// nodes can take their kits in any order, and none waits for another's.
package events

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
)

// record is the events cluster as the main etcd describes it. Its methods are pure.
type record struct {
	// Cluster is the main cluster's ID. A record that came out of a backup has another, and is void.
	Cluster string `json:"cluster"`
	// Members are the main cluster's voters that run an events member, by name.
	Members []member `json:"members,omitempty"`
	// Revision is where the events cluster's revisions start. It rises with each rebuild.
	Revision int64 `json:"revision"`
	// Users are the control planes whose API server may be using it.
	Users []string `json:"users,omitempty"`
	// Suspects are the members that have had it rebuilt because they crashed, and have not served since.
	Suspects []string `json:"suspects,omitempty"`
}

type member struct {
	// ID is the node's in the main cluster. A node that has lost its disk comes back with another.
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

// token is the same on the members of one build of the cluster, and is never used again.
func (r record) token() string { return fmt.Sprintf("events-%s-%d", r.Cluster, r.Revision) }

func (r record) lists(name string) bool {
	return slices.ContainsFunc(r.Members, func(m member) bool { return m.Name == name })
}

// absent returns the main cluster's voters that run no events member.
func (r record) absent(main etcd.Cluster) []etcd.Member {
	return slices.DeleteFunc(main.Voters(), func(voter etcd.Member) bool {
		return slices.ContainsFunc(r.Members, func(m member) bool { return m.ID == etcd.FormatID(voter.ID) })
	})
}

// pruned drops what the main cluster no longer has.
func (r record) pruned(main etcd.Cluster, nodes membership.Members) record {
	if r.Cluster != main.ID {
		return record{Cluster: main.ID}
	}
	r.Members = dropping(r.Members, func(m member) bool {
		return !slices.ContainsFunc(main.Voters(), func(voter etcd.Member) bool { return m.ID == etcd.FormatID(voter.ID) })
	})
	r.Users = dropping(r.Users, func(name string) bool { return nodes.RemovedAt(name) > 0 })
	r.Suspects = dropping(r.Suspects, func(name string) bool { return !r.lists(name) })
	return r
}

// withMember adds a node, if it is a voter of the main cluster.
func (r record) withMember(main etcd.Cluster, name, address string) record {
	voter, listed := main.At(address)
	if !listed || voter.Learner || r.lists(name) {
		return r
	}
	r.Members = append(slices.Clone(r.Members), member{etcd.FormatID(voter.ID), name, address})
	slices.SortFunc(r.Members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return r
}

// withUser adds a control plane.
func (r record) withUser(name string) record {
	r.Users = adding(r.Users, name)
	return r
}

// leftBy takes a node out as a user, and as a member too if no user is left.
func (r record) leftBy(name string) record {
	r.Users = without(r.Users, name)
	if len(r.Users) == 0 {
		r.Members = dropping(r.Members, func(m member) bool { return m.Name == name })
	}
	return r
}

// condition is how a member fares on its own host.
type condition struct {
	// token is the one that its data was built with.
	token  string
	hasLog bool
	// size is that of its database file.
	size             int64
	crashing, serves bool
}

// fullAt is the size at which a member counts as full. It is short of the quota, at which etcd would refuse writes.
const fullAt = quota / 10 * 9

// spent reports whether the member cannot go on with its data, whatever else is put right.
func (c condition) spent() bool { return !c.hasLog || c.size >= fullAt }

// given asks for a rebuild if a member needs one. Raft must not meet a member that has forgotten
// its log, so that cannot get new data alone. One that crashes gets one rebuild: if it crashes on
// new data too, the cause is another, and more rebuilds would only cost the others their events.
func (r record) given(name string, c condition) record {
	switch {
	case c.token != r.token(): // Its data is about to be replaced.
	case c.spent():
		r.Revision = 0
	case c.crashing && !slices.Contains(r.Suspects, name):
		r.Suspects = adding(r.Suspects, name)
		r.Revision = 0
	case c.serves:
		r.Suspects = without(r.Suspects, name)
	}
	return r
}

// after gives a record that is to replace another a new revision, if the cluster must be rebuilt.
// The clock puts it past any that a client has seen, in this cluster or the main one. Such a client
// is then told to list again. With a lower revision, its watch would stay silent.
func (r record) after(old record, now time.Time) record {
	const least, perMillisecond = 10_000_000, 100
	if r.Revision == 0 || !slices.Equal(r.Members, old.Members) {
		r.Revision = max(old.Revision+least, now.UnixMilli()*perMillisecond)
	}
	return r
}

// standing is what decides where the API server of a node whose kit has the field stores events.
type standing struct {
	pointed, installed bool
	// formed is true if the events cluster has members, and complete if those are all of the main cluster's voters.
	formed, complete bool
	// serves is true if it answers this node.
	serves bool
}

// points starts with a complete cluster only, as an API server that starts cannot do without it.
func (s standing) points() bool { return s.serves && (s.pointed || s.complete) }

// expects reports whether points should come true by itself soon. The nodes of a first install start together.
func (s standing) expects() bool { return s.pointed && s.formed || s.complete || !s.installed }

// moves reports whether the agent should restart the API server. One that works
// without its events is left alone, unless there is no cluster to come back.
func (s standing) moves(apiIsReady bool) bool {
	if s.pointed {
		return !s.serves && (!s.formed || !apiIsReady)
	}
	return s.points()
}

func dropping[T any](list []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), drop)
}

func without(names []string, name string) []string {
	return dropping(names, func(other string) bool { return other == name })
}

func adding(names []string, name string) []string {
	return slices.Sorted(slices.Values(append(without(names, name), name)))
}
