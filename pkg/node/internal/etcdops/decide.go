// Package etcdops starts, joins, restores and repairs etcd's members. Each
// operation observes the peers, decides with a pure function, and then acts.
//
// A cluster always begins as one member with a random token, so no two share a
// cluster ID and etcd itself keeps their data apart. Every other node joins it
// as a learner. The nodes that have no data elect that first member:
//
//   - A node votes only while it sees a majority of the etcd nodes waiting with
//     it, and for the first of them by name.
//   - A vote is on disk before it is shown, and is taken back only when the
//     candidate is seen to have withdrawn. A candidate that has won never
//     withdraws, so two cannot both collect a majority.
//   - A silent host may hold data. If any waiting node knows of an earlier
//     cluster, nobody votes until every etcd node has said that it has none.
package etcdops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// newCluster is the purpose of an election for an empty cluster. That of a restore names its backup.
const newCluster = "new"

// peerView is what a node with no data has learnt of another etcd node.
type peerView struct {
	name string
	etcd.Answer
	// quorum is true if its cluster has one, and origin then says if it was restored or recovered.
	quorum bool
	origin state.Origin
}

// view is all that the next move depends on.
type view struct {
	self string
	// own has no purpose if this node may only join.
	own etcd.Waiting
	// force accepts that the silent nodes' data, if they have any, is given up.
	force bool
	peers []peerView
}

type action int

const (
	wait action = iota
	join
	vote
	found
)

// decision is the next move. peer goes with join, ballot with vote, and why with wait.
type decision struct {
	action action
	peer   peerView
	ballot etcd.Ballot
	why    error
}

func waitFor(format string, args ...any) func(next string, args ...any) decision {
	cause := fmt.Errorf(format, args...)
	return func(next string, args ...any) decision { return decision{why: step.Advise(cause, next, args...)} }
}

func isRestore(purpose string) bool { return purpose != "" && purpose != newCluster }

func (v view) restoring() bool { return isRestore(v.own.Purpose) }

func (v view) names(keep func(peerView) bool) []string {
	var names []string
	for _, p := range v.peers {
		if keep(p) {
			names = append(names, p.name)
		}
	}
	return names
}

func (v view) waitsWithUs(p peerView) bool {
	return p.Waiting != nil && p.Waiting.Purpose == v.own.Purpose
}

func (v view) majority() int { return (len(v.peers)+1)/2 + 1 }

func decide(v view) decision {
	for _, p := range v.peers {
		if p.quorum && (!v.restoring() || p.origin.Restored == v.own.Purpose) {
			return decision{action: join, peer: p}
		}
	}
	serving := v.names(func(p peerView) bool { return p.quorum })
	running := v.names(func(p peerView) bool { return p.Running != nil })
	switch {
	case len(serving) > 0:
		return waitFor("etcd on %s still serves other data", list(serving))(
			"run the same `nodeinstall etcd restore BACKUP` on %s", list(serving))
	case len(running) > 0 && !v.restoring():
		return waitFor("etcd runs on %s, and has no quorum", list(running))("%s", lostQuorum(running[0]))
	case v.own.Purpose == "":
		return decision{why: lostData(v.names(func(p peerView) bool { return p.Waiting == nil }))}
	}
	return elect(v)
}

func elect(v view) decision {
	mine := v.own.Vote
	if mine.Node != "" && mine.Node != v.self {
		return keepPromise(v)
	}
	voters := v.names(func(p peerView) bool { return v.waitsWithUs(p) && mine.Node != "" && p.Waiting.Vote == mine })
	if d, blocked := blocked(v); blocked {
		return d
	}
	if mine.Node == v.self && len(voters)+1 >= v.majority() {
		return decision{action: found}
	}
	first := slices.Min(append(v.names(v.waitsWithUs), v.self))
	if first == v.self && mine.Node == "" {
		return decision{action: vote, ballot: etcd.Ballot{Node: v.self}}
	}
	for _, p := range v.peers {
		if p.name == first && p.Waiting.Vote.Node == first {
			return decision{action: vote, ballot: p.Waiting.Vote}
		}
	}
	return decision{why: fmt.Errorf("the etcd nodes are agreeing that %s starts first", first)}
}

// keepPromise holds a vote until its candidate is seen without that ballot. It may be starting etcd just now.
func keepPromise(v view) decision {
	candidate := v.own.Vote.Node
	i := slices.IndexFunc(v.peers, func(p peerView) bool { return p.name == candidate })
	if i < 0 || v.peers[i].Waiting != nil && v.peers[i].Waiting.Vote != v.own.Vote {
		return decision{action: vote}
	}
	const stuck = "%s was chosen to start etcd, and has not done so yet"
	if v.restoring() {
		return waitFor(stuck, candidate)("run the same command on %s; "+
			"if it is gone for good, run `nodeinstall etcd restore BACKUP` with a new --label on the others", candidate)
	}
	return waitFor(stuck, candidate)("run the same command on %s; "+
		"if it is gone for good, run `nodeinstall up BUNDLE --kit KITS --new-cluster` on the others", candidate)
}

// blocked says why the nodes that are waiting may not start a cluster.
func blocked(v view) (decision, bool) {
	absent := v.names(func(p peerView) bool { return !v.waitsWithUs(p) })
	lost := v.names(func(p peerView) bool { return p.Waiting != nil && (p.Waiting.Trace || !v.waitsWithUs(p)) })
	present := len(v.peers) + 1 - len(absent)
	others := v.names(func(p peerView) bool {
		return p.Waiting != nil && isRestore(p.Waiting.Purpose) && !v.waitsWithUs(p)
	})
	if present < v.majority() && v.restoring() && len(others) > 0 {
		return waitFor("the restore on %s has another backup or --label than this one", list(others))(
			"stop one of the two; then %s, with the same backup", restoreEverywhere), true
	}
	if present < v.majority() {
		return waitFor("it takes %d of the %d etcd nodes to start, and the number that is waiting is %d",
			v.majority(), len(v.peers)+1, present)(
			"run the same command on %s; if one is gone for good, first give a new host its address", list(absent)), true
	}
	if len(absent) > 0 && (v.own.Trace || len(lost) > 0) && !v.restoring() && !v.force {
		return waitFor("this site has had a cluster, and %s may still hold its data", list(absent))(
			"start %s, and run `nodeinstall status` on %s; to give up that data and start an empty cluster, "+
				"run `nodeinstall up BUNDLE --kit KITS --new-cluster` on the others", list(absent), absent[0]), true
	}
	return decision{}, false
}

func list(names []string) string { return strings.Join(names, " and ") }

const (
	restoreEverywhere = "run `nodeinstall etcd restore BACKUP` on every etcd node"
	// restoreOrReset is the way out once no member's data can be used.
	restoreOrReset = restoreEverywhere +
		"; with no backup, `nodeinstall reset` and `nodeinstall up` on every node start an empty cluster"
)

func lostQuorum(survivor string) string {
	return fmt.Sprintf("start the members that are down; "+
		"if they or their data are lost for good, run `nodeinstall etcd recover` on %s", survivor)
}

// lostData is the error of a member that may only join, and finds nothing to join.
func lostData(silent []string) error {
	if len(silent) == 0 {
		return step.Advise(errors.New("no etcd member has data"),
			"if etcd's disk is not mounted, mount it; otherwise %s", restoreOrReset)
	}
	return step.Advise(fmt.Errorf("this member has no data, and etcd does not answer on %s", list(silent)),
		"start %s, and run `nodeinstall status` on %s; if no member has data, %s",
		list(silent), silent[0], restoreOrReset)
}
