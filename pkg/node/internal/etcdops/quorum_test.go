package etcdops

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

func TestAMemberGivesWayOnlyToAClusterThatReplacedItsOwn(t *testing.T) {
	const givesWay, byHand = "which has replaced it", "to keep the data of b, run `nodeinstall reset` on a"
	replacement := serving("b", "theirs", state.Origin{Cluster: "theirs", Replaces: "mine"})
	restored := serving("b", "theirs", state.Origin{Cluster: "theirs", Restored: "restored-1"})
	stranger := serving("b", "theirs", state.Origin{})
	for name, c := range map[string]struct {
		peer      peerView
		hasQuorum bool
		recorded  state.Member
		want      string
	}{
		"the same cluster":          {peer: serving("b", "mine", state.Origin{})},
		"a silent peer":             {peer: silent("b")},
		"a peer with no quorum":     {peer: withoutQuorum("b")},
		"a recovery of its cluster": {peer: replacement, hasQuorum: true, want: givesWay},
		"a restore that it missed":  {peer: restored, want: givesWay},
		"a restore beside a quorum": {peer: restored, hasQuorum: true, want: byHand},
		"an empty cluster":          {peer: stranger, want: byHand},
		"two quorums":               {peer: stranger, hasQuorum: true, want: byHand},
		"a first start in vain":     {peer: stranger, recorded: state.Member{Joining: true}, want: givesWay},
		"the cluster that it left": {
			peer: restored, hasQuorum: true, recorded: state.Member{Former: "theirs"}, want: "`nodeinstall repair` on b",
		},
		"the cluster that it left, while it has no quorum": {
			peer: restored, recorded: state.Member{Former: "theirs"}, want: byHand,
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := otherCluster("a", "mine", c.hasQuorum, c.recorded, []peerView{silent("c"), c.peer})
			expect.Error(t, err, c.want)
			_, dropsData := errors.AsType[unusable](err)
			expect.Equal(t, "it gives up its data", c.want == givesWay, dropsData)
		})
	}
}

func TestOnlyACrashThatNewDataCuresIsBlamedOnTheData(t *testing.T) {
	corrupt := &readiness.CrashLoop{Name: "etcd", Log: "panic: freepages: failed to get all reachable pages"}
	upgrading := state.State{Fallback: state.Parts{Etcd: "old"}}
	for name, c := range map[string]struct {
		err   error
		state state.State
		want  bool
	}{
		"a corrupt database":    {err: step.Fatal(corrupt), want: true},
		"a crash in an upgrade": {err: corrupt, state: upgrading},
		"a mistyped flag":       {err: &readiness.CrashLoop{Log: "flag provided but not defined: -quota"}},
		"a full disk":           {err: &readiness.CrashLoop{Log: "write wal: no space left on device"}},
		"a port in use":         {err: &readiness.CrashLoop{Log: "bind: address already in use"}},
		"no quorum":             {err: etcd.ErrNoQuorum},
		"no failure":            {},
	} {
		m := member{s: &session.Session{State: c.state}}
		_, got := m.diagnose(c.err)
		expect.Equal(t, name, c.want, got)
	}
}

func TestAnEmptyMemberListAfterAFirstStartMeansNewData(t *testing.T) {
	m := member{s: &session.Session{State: state.State{Member: state.Member{Joining: true}}}}
	fault, isUnusable := m.diagnose(m.whyNoQuorum(t.Context(), etcd.Cluster{ID: "x"}, etcd.ErrNoQuorum))
	if !isUnusable || !strings.Contains(fault, "member list is empty") {
		t.Errorf("got %q and %t", fault, isUnusable)
	}
}
