package events

import (
	"slices"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// mainCluster has members at 10.0.0.1, .2 and .3, with these IDs.
func mainCluster(ids ...uint64) etcd.Cluster {
	c := etcd.Cluster{ID: "main"}
	for i, id := range ids {
		c.Members = append(c.Members, etcd.Member{ID: id, PeerURLs: []string{etcd.PeerURL(addresses[i])}})
	}
	return c
}

var addresses = []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}

// running has the members a, b and c, and the user a.
func running() record {
	r := record{Cluster: "main"}
	for i, name := range []string{"a", "b", "c"} {
		r = r.withMember(mainCluster(1, 2, 3), name, addresses[i])
	}
	return r.withUser("a").after(record{}, now)
}

func TestWhatRebuildsTheCluster(t *testing.T) {
	r := running()
	same := mainCluster(1, 2, 3)
	restored := mainCluster(1, 2, 3)
	restored.ID = "restored"
	var nodes membership.Members
	sound := condition{token: r.token(), hasLog: true}
	crashing := condition{token: r.token(), hasLog: true, crashing: true}
	suspected := r
	suspected.Suspects = []string{"b"}
	for name, test := range map[string]struct {
		next record
		want bool
	}{
		"nothing":                    {r.pruned(same, nodes).withMember(same, "b", addresses[1]).given("b", sound), false},
		"a new user":                 {r.withUser("b"), false},
		"a member that must stay":    {r.leftBy("b"), false},
		"a member that is behind":    {r.given("b", condition{token: "older"}), false},
		"a crash on new data":        {suspected.given("b", crashing), false},
		"a crash":                    {r.given("b", crashing), true},
		"lost data":                  {r.given("b", condition{token: r.token()}), true},
		"a full database":            {r.given("b", condition{token: r.token(), hasLog: true, size: quota - 1<<20}), true},
		"a removal":                  {r.pruned(mainCluster(1, 2), nodes), true},
		"a node with a new disk":     {r.pruned(mainCluster(1, 2, 4), nodes), true},
		"a restore":                  {r.pruned(restored, nodes), true},
		"the last user, as a member": {r.leftBy("a"), true},
	} {
		// The clock has stepped back, and a revision must still rise.
		next := test.next.after(r, now.Add(-time.Hour))
		if got := next.token() != r.token(); got != test.want || got && next.Revision <= r.Revision {
			t.Errorf("%s: the token is %s after %s, want a rebuild: %t", name, next.token(), r.token(), test.want)
		}
	}
	if encode(r) != encode(running()) {
		t.Errorf("a method changed its record to %s", encode(r))
	}
}

func TestASuspectIsClearedOnceItServes(t *testing.T) {
	r := running()
	r = r.given("b", condition{token: r.token(), hasLog: true, crashing: true}).after(r, now)
	if !slices.Equal(r.Suspects, []string{"b"}) {
		t.Fatalf("the suspects are %v", r.Suspects)
	}
	if r = r.given("b", condition{token: r.token(), hasLog: true, serves: true}); len(r.Suspects) > 0 {
		t.Errorf("the suspects are still %v", r.Suspects)
	}
}

func TestALearnerIsNoMember(t *testing.T) {
	joining := mainCluster(1, 2)
	joining.Members[1].Learner = true
	r := record{}.withMember(joining, "a", addresses[0]).withMember(joining, "b", addresses[1])
	if r.lists("b") || len(r.absent(joining)) > 0 {
		t.Errorf("the members are %v", r.Members)
	}
}

func TestARemovedUserHoldsNoMemberBack(t *testing.T) {
	r := running().pruned(mainCluster(1, 2, 3), membership.Members{}.Remove("a")).leftBy("b")
	if r.lists("b") {
		t.Errorf("b stays for %v", r.Users)
	}
}

func TestWhereAnAPIServerStoresEvents(t *testing.T) {
	type verdict struct{ points, expects, movesIfReady, movesIfDown bool }
	for name, test := range map[string]struct {
		standing
		want verdict
	}{
		"complete":      {standing{formed: true, complete: true, serves: true}, verdict{true, true, true, true}},
		"incomplete":    {standing{formed: true, serves: true}, verdict{}},
		"starting":      {standing{formed: true, complete: true}, verdict{expects: true}},
		"in use":        {standing{pointed: true, formed: true, serves: true}, verdict{points: true, expects: true}},
		"in use, down":  {standing{pointed: true, formed: true}, verdict{expects: true, movesIfDown: true}},
		"in use, empty": {standing{pointed: true}, verdict{movesIfReady: true, movesIfDown: true}},
	} {
		s := test.standing
		s.installed = true
		if got := (verdict{s.points(), s.expects(), s.moves(true), s.moves(false)}); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

// Members of different releases start on the seed together, and only a real etcd can tell that it is sound.
func TestTheSeedDoesNotChange(t *testing.T) {
	const want = "sha256:c7aa511f01f55d917f769fbce8d6c66b58aa8a1d2f69099bcc4bb2c0aeaaee9d"
	if got := digest.FromBytes(seed()); got != want {
		t.Errorf("the seed is %s, want %s", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(running()))
	f.Add(`{"members": 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		once := encode(decode(text).pruned(mainCluster(1, 2, 3), membership.Members{}))
		if twice := encode(decode(once)); twice != once {
			t.Errorf("%s is read back as %s", once, twice)
		}
	})
}
