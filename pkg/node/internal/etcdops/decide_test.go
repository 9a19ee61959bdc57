package etcdops

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

func silent(name string) peerView { return peerView{name: name} }

func waiting(name string, w etcd.Waiting) peerView {
	return peerView{name: name, Answer: etcd.Answer{Waiting: &w}}
}

func withoutQuorum(name string) peerView {
	return peerView{name: name, Answer: etcd.Answer{Running: &etcd.Cluster{ID: "old"}}}
}

func serving(name, id string, origin state.Origin) peerView {
	return peerView{name: name, Answer: etcd.Answer{Running: &etcd.Cluster{ID: id}}, quorum: true, origin: origin}
}

func among(self string, own etcd.Waiting, peers ...peerView) view {
	return view{self: self, own: own, peers: peers}
}

var (
	ballotOfA = etcd.Ballot{Node: "a", ID: "1"}
	fresh     = etcd.Waiting{Purpose: newCluster}
	forA      = etcd.Waiting{Purpose: newCluster, Vote: ballotOfA}
	tracedA   = etcd.Waiting{Purpose: newCluster, Vote: ballotOfA, Trace: true}
	restoreA  = etcd.Waiting{Purpose: "restored-1", Vote: ballotOfA, Trace: true}
	joinOnly  = etcd.Waiting{}
)

func TestANodeWithNoDataMovesOn(t *testing.T) {
	forced := among("a", tracedA, waiting("b", forA), silent("c"))
	forced.force = true
	restored := state.Origin{Restored: restoreA.Purpose}
	for name, c := range map[string]struct {
		view   view
		action action
		ballot etcd.Ballot
		peer   string
	}{
		"a single node bids":   {view: among("a", fresh), action: vote, ballot: etcd.Ballot{Node: "a"}},
		"a single node founds": {view: among("a", forA), action: found},
		"the first by name gets the vote": {
			view: among("b", fresh, waiting("a", forA), silent("c")), action: vote, ballot: ballotOfA,
		},
		"a majority founds a first cluster": {view: among("a", forA, waiting("b", forA), silent("c")), action: found},
		"a trace does not count once all say they have no data": {
			view: among("a", tracedA, waiting("b", tracedA), waiting("c", fresh)), action: found,
		},
		"the operator gives up a silent node's data": {view: forced, action: found},
		"a restore needs only a majority": {
			view: among("a", restoreA, waiting("b", restoreA), withoutQuorum("c")), action: found,
		},
		"a vote is freed when its candidate withdraws": {
			view: among("b", forA, waiting("a", fresh), silent("c")), action: vote,
		},
		"a quorum is joined even by an elected node": {
			view: among("a", forA, waiting("b", forA), serving("c", "x", state.Origin{})), action: join, peer: "c",
		},
		"a member that lost its data joins": {
			view: among("a", joinOnly, silent("b"), serving("c", "x", state.Origin{})), action: join, peer: "c",
		},
		"a restore joins only the restored cluster": {
			view:   among("a", restoreA, serving("b", "x", state.Origin{}), serving("c", "y", restored)),
			action: join, peer: "c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := decide(c.view)
			expect.Equal(t, "action", c.action, d.action)
			expect.Equal(t, "ballot", c.ballot, d.ballot)
			expect.Equal(t, "peer", c.peer, d.peer.name)
		})
	}
}

func TestANodeWithNoDataWaitsAndSaysWhy(t *testing.T) {
	staleVote := etcd.Waiting{Purpose: newCluster, Vote: etcd.Ballot{Node: "a", ID: "withdrawn"}}
	for name, c := range map[string]struct {
		view view
		want string
	}{
		"silent peers":    {among("a", forA, silent("b"), silent("c")), "it takes 2 of the 3 etcd nodes"},
		"half":            {among("a", forA, waiting("b", forA), silent("c"), silent("d")), "it takes 3 of the 4"},
		"its own trace":   {among("a", tracedA, waiting("b", forA), silent("c")), "c may still hold its data"},
		"a peer's trace":  {among("a", forA, waiting("b", tracedA), silent("c")), "c may still hold its data"},
		"a former member": {among("a", forA, waiting("b", forA), waiting("c", joinOnly)), "has had a cluster"},
		"a survivor":      {among("a", forA, waiting("b", forA), withoutQuorum("c")), "`nodeinstall etcd recover` on c"},
		"a stale vote":    {among("a", forA, waiting("b", staleVote), silent("c")), "agreeing that a starts first"},
		"a silent candidate": {
			among("b", forA, silent("a"), waiting("c", fresh)), "a was chosen to start etcd",
		},
		"a single member's lost disk": {among("a", joinOnly), "mount it; otherwise run `nodeinstall etcd restore"},
		"lost data and a silent peer": {
			among("a", joinOnly, waiting("b", joinOnly), silent("c")), "etcd does not answer on c",
		},
		"a restore beside the old quorum": {
			among("a", restoreA, waiting("b", restoreA), serving("c", "x", state.Origin{})), "c still serves other data",
		},
		"a restore of another backup": {
			among("a", restoreA, waiting("b", etcd.Waiting{Purpose: "restored-2"}), silent("c")), "on b has another backup",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := decide(c.view)
			expect.Equal(t, "action", wait, d.action)
			expect.Error(t, d.why, c.want)
		})
	}
}

func drawWaiting(t *rapid.T) etcd.Waiting {
	return etcd.Waiting{
		Purpose: rapid.SampledFrom([]string{newCluster, newCluster, newCluster, "", "restored-1"}).Draw(t, "purpose"),
		Trace:   rapid.IntRange(0, 3).Draw(t, "trace") == 3,
		Vote:    rapid.SampledFrom([]etcd.Ballot{ballotOfA, ballotOfA, {}}).Draw(t, "vote"),
	}
}

func TestNoEmptyClusterStartsWhereDataMayExist(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := among("a", drawWaiting(t))
		traced, unheard, running := v.own.Trace, false, false
		for _, name := range []string{"b", "c", "d", "e"}[:rapid.IntRange(0, 4).Draw(t, "peers")] {
			p := waiting(name, drawWaiting(t))
			p = rapid.SampledFrom([]peerView{p, p, p, silent(name), withoutQuorum(name)}).Draw(t, name)
			v.peers = append(v.peers, p)
			traced = traced || p.Waiting != nil && (p.Waiting.Trace || p.Waiting.Purpose != newCluster)
			unheard = unheard || p.Waiting == nil
			running = running || p.Running != nil
		}
		d := decide(v)
		if d.action == found && !v.restoring() && (v.own.Purpose == "" || running || traced && unheard) {
			t.Fatal("it starts an empty cluster")
		}
		if (d.action == wait) != (d.why != nil) {
			t.Fatalf("action %d comes with the reason %v", d.action, d.why)
		}
	})
}

// elector is a node in an election. Its vote survives a crash, and its survey does not.
type elector struct {
	name    string
	own     etcd.Waiting
	down    bool
	founder bool
	// heard fills one peer at a time, so a node decides on answers of different ages.
	heard []peerView
}

type election struct {
	nodes   []*elector
	ballots int
}

func newElection(size int) *election {
	e := &election{}
	for i := range size {
		e.nodes = append(e.nodes, &elector{name: string(rune('a' + i)), own: fresh})
	}
	return e
}

// step has a node ask its next peer, or decide once it has asked them all. A
// founder stays silent, which is the worst case: nobody learns that it has won.
func (e *election) step(n *elector, reaches func(*elector) bool) {
	if n.down || n.founder {
		return
	}
	others := slices.DeleteFunc(slices.Clone(e.nodes), func(other *elector) bool { return other == n })
	if len(n.heard) == len(others) {
		e.decide(n)
		return
	}
	peer := others[len(n.heard)]
	answer := silent(peer.name)
	if !peer.down && !peer.founder && reaches(peer) {
		answer = waiting(peer.name, peer.own)
	}
	n.heard = append(n.heard, answer)
}

func (e *election) decide(n *elector) {
	d := decide(among(n.name, n.own, n.heard...))
	if d.action != vote {
		n.founder = d.action == found
		n.heard = nil
		return
	}
	if d.ballot.Node == n.name {
		e.ballots++
		d.ballot.ID = strconv.Itoa(e.ballots)
	}
	n.own.Vote = d.ballot
}

// disturb runs the nodes in a random order, through crashes and cut links that last a while.
func (e *election) disturb(random *rand.Rand, steps int) {
	cut := map[[2]*elector]bool{}
	pick := func() *elector { return e.nodes[random.IntN(len(e.nodes))] }
	for _, n := range e.nodes {
		n.down = random.IntN(3) == 0
	}
	for range steps {
		n := pick()
		switch random.IntN(20) {
		case 0:
			n.down = !n.down
			n.heard = nil
		case 1, 2, 3:
			link := [2]*elector{n, pick()}
			cut[link] = !cut[link]
		default:
			e.step(n, func(peer *elector) bool { return !cut[[2]*elector{n, peer}] })
		}
	}
}

func (e *election) heal() {
	for range 20 * len(e.nodes) {
		for _, n := range e.nodes {
			n.down = false
			e.step(n, func(*elector) bool { return true })
		}
	}
}

func (e *election) founders() (names []string) {
	for _, n := range e.nodes {
		if n.founder {
			names = append(names, n.name)
		}
	}
	return names
}

func TestAnElectionHasExactlyOneFounder(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		e := newElection(1 + random.IntN(5))
		e.disturb(random, random.IntN(600))
		e.heal()
		if founders := e.founders(); len(founders) != 1 {
			t.Fatalf("seed %d: of %d nodes, the founders are %v", seed, len(e.nodes), founders)
		}
	}
}
