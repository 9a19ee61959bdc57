package rollout

import (
	"context"
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func TestARestartWaitsForItsTurnWhileThereIsAnythingToProtect(t *testing.T) {
	for name, c := range map[string]struct {
		situation situation
		want      bool
	}{
		"serving":              {situation{installed: true, running: true, serving: true}, true},
		"slow to answer":       {situation{installed: true, running: true}, true},
		"stopped":              {situation{installed: true}, false},
		"broken by this node":  {situation{installed: true, running: true, unproven: true}, false},
		"new, and in use":      {situation{shared: true, running: true, serving: true}, true},
		"new, and not serving": {situation{shared: true, running: true}, false},
		"new, and its own":     {situation{running: true, serving: true}, false},
		"unproven, and serving": {
			situation{installed: true, running: true, serving: true, unproven: true}, true,
		},
	} {
		expect.Equal(t, name, c.want, c.situation.needsTurn())
	}
}

func TestOnlyAProvenChangeGoesAheadWithAServerDown(t *testing.T) {
	const refusal = "could interrupt etcd, as it is down on b"
	for name, c := range map[string]struct {
		peers    peers
		changing bool
		want     string
	}{
		"all are up":            {peers{total: 3}, true, ""},
		"a single member":       {peers{total: 1}, true, ""},
		"one of three":          {peers{3, []string{"b"}}, false, refusal},
		"one of five":           {peers{5, []string{"b"}}, false, ""},
		"one of five, unproven": {peers{5, []string{"b"}}, true, refusal},
		"two of five":           {peers{5, []string{"b", "c"}}, false, refusal + " and c"},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, c.peers.allow("etcd", c.changing, c.peers.total/2+1), c.want)
		})
	}
}

// stubEtcd is a cluster whose members' addresses are their names.
type stubEtcd struct {
	etcd.Client
	members []etcd.Member
	down    map[string]bool
	quotas  map[string]int64
	leader  string
}

func (e *stubEtcd) Cluster(context.Context) (etcd.Cluster, error) {
	return etcd.Cluster{Members: e.members}, nil
}

func (e *stubEtcd) Serves(_ context.Context, address string) error {
	if e.down[address] {
		return etcd.ErrNoQuorum
	}
	return nil
}

func (e *stubEtcd) Status(_ context.Context, address string) (etcd.Status, error) {
	return etcd.Status{Leader: e.leader == address}, nil
}

func (e *stubEtcd) MoveLeader(_ context.Context, _ string, to uint64) error {
	e.leader = e.members[to].Name
	return nil
}

func (e *stubEtcd) Quota(ctx context.Context, address string) (int64, error) {
	return e.quotas[address], e.Serves(ctx, address)
}

// clusterOf returns members a, b, c and so on, and the one with an index as a node.
func clusterOf(size, self int) (*stubEtcd, desired.Node) {
	e := &stubEtcd{down: map[string]bool{}, leader: "a"}
	c := &cluster.Cluster{}
	for i := range size {
		name := string(rune('a' + i))
		e.members = append(e.members, etcd.Member{ID: uint64(i), Name: name, PeerURLs: []string{etcd.PeerURL(name)}})
		c.Nodes = append(c.Nodes, cluster.Node{Name: name, Address: name, Roles: []cluster.Role{cluster.Etcd}})
	}
	return e, desired.Node{Node: config.Node{Cluster: c, Node: c.Nodes[self]}}
}

func TestAMemberIsSparedOnlyIfTheOthersKeepAQuorum(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		e, self := clusterOf(rapid.IntRange(3, 7).Draw(r, "size"), 0)
		up := 0
		for _, m := range e.members[1:] {
			e.down[m.Name] = rapid.IntRange(0, 3).Draw(r, m.Name) == 3
			if !e.down[m.Name] {
				up++
			}
		}
		changing := rapid.Bool().Draw(r, "changing")
		safe := up > len(e.members)/2 && (!changing || up == len(e.members)-1)
		expect.Equal(r, "it is spared", safe, SpareMember(t.Context(), self, e, changing) == nil)
		expect.Equal(r, "it has handed the lead to a member that is up", safe, e.leader != "a" && !e.down[e.leader])
	})
}

func TestAMemberThatIsDownMayAlwaysRestart(t *testing.T) {
	e, self := clusterOf(5, 1)
	e.down = map[string]bool{"b": true, "c": true}
	expect.Error(t, SpareMember(t.Context(), self, e, true), "")
}

func TestAFullEtcdRaisesItsQuotaOneMemberAtATime(t *testing.T) {
	e, self := clusterOf(3, 1)
	e.quotas = map[string]int64{"a": 100, "b": 100, "c": 100}
	expect.Error(t, raisesQuotaNext(t.Context(), self, e), "NOSPACE")
	self.Cluster.Etcd.ExtraArgs = cluster.Args{"quota-backend-bytes": "200"}
	expect.Error(t, raisesQuotaNext(t.Context(), self, e), "a raises its quota first")
	e.quotas["a"] = 200
	expect.Error(t, raisesQuotaNext(t.Context(), self, e), "")
	e.down["a"] = true
	expect.Error(t, raisesQuotaNext(t.Context(), self, e), "a raises its quota first")
}

func TestAnotherServersTrialHoldsBackTheSameChange(t *testing.T) {
	mine := record.Trial{Generation: 2, Component: "etcd"}
	for name, c := range map[string]struct {
		theirs record.Trial
		want   string
		final  bool
	}{
		"no trial":            {},
		"another component":   {theirs: record.Trial{Generation: 2, Component: "kubelet"}},
		"an older kit failed": {theirs: record.Trial{Generation: 1, Failed: true}},
		"still unproven":      {theirs: mine, want: "run the same command on cp2"},
		"this kit failed":     {record.Trial{Generation: 2, Failed: true}, "generation 2 failed on cp2", true},
	} {
		t.Run(name, func(t *testing.T) {
			err := judgeTrial(mine, c.theirs, "cp2")
			expect.Error(t, err, c.want)
			expect.Equal(t, "waiting is no use", c.final, step.IsFatal(err))
			expect.Equal(t, "the change is bad", c.final, Failed(err))
		})
	}
}

func TestNothingChangesOnceTheLockIsLost(t *testing.T) {
	lost := make(chan struct{})
	lock := etcd.Lock{Lost: lost}
	err := whileHeld(t.Context(), lock, func(ctx context.Context) error {
		close(lost)
		<-ctx.Done()
		return context.Cause(ctx)
	})
	expect.Error(t, err, "the restart lock was lost")
	err = whileHeld(t.Context(), lock, func(context.Context) error { return errors.New("it ran") })
	expect.Error(t, err, "the restart lock was lost")
}

func TestOnlyAChangeThatProvedBadIsUndone(t *testing.T) {
	bad := Unhealthy(errors.New("not ready"))
	for name, c := range map[string]struct {
		apply, undo         error
		interrupted, undone bool
		want                string
	}{
		"it works":         {},
		"it is unfinished": {apply: etcd.ErrNoQuorum, want: "no quorum"},
		"it is unhealthy":  {apply: bad, undone: true, want: "not ready\nrolled back\ncorrect it"},
		"it crashes":       {apply: &readiness.CrashLoop{Name: "etcd"}, undone: true, want: "rolled back"},
		"an interrupt":     {apply: bad, interrupted: true, want: "not ready"},
		"the undo fails":   {apply: bad, undo: errors.New("full"), undone: true, want: "`nodeinstall repair` here"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			if c.interrupted {
				interrupt()
			}
			undone := false
			change := Change{Bad: Failed, Undone: "rolled back", Next: "correct it"}
			change.Apply = func(context.Context) error { return c.apply }
			change.Undo = func(context.Context) error {
				undone = true
				return c.undo
			}
			expect.Error(t, Try(ctx, session.Blank(host.Host{}, session.Options{}), change), c.want)
			expect.Equal(t, "undone", c.undone, undone)
		})
	}
}
