package state

import (
	"fmt"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

func allOf(root digest.Digest) Parts { return Parts{root, root, root} }

var serverTasks = []turns.Task{turns.Stage, turns.Backup, turns.Etcd, turns.ControlPlane, turns.Kubelet}

// upgradeUntil begins or resumes an upgrade, and stops in the middle of a task. With none, it finishes.
func upgradeUntil(s *State, root digest.Digest, stop turns.Task) {
	s.BeginUpgrade(root, string(root), s.Node == root)
	for _, task := range serverTasks {
		if slices.Contains(s.Report.Done, task) {
			continue
		}
		s.BeginTask(task, task == turns.Kubelet)
		if task == stop {
			return
		}
		s.FinishTask(task)
	}
	s.EndUpgrade()
	s.Finish(string(root), s.Report.Epoch)
}

// upgradedOnce is a server that has gone from v1 to v2.
func upgradedOnce() *State {
	s := &State{Installed: true, Parts: allOf("v1"), Report: turns.Report{Epoch: 3}}
	upgradeUntil(s, "v2", "")
	return s
}

func TestAFinishedUpgradeKeepsOneReleaseToGoBackTo(t *testing.T) {
	s := upgradedOnce()
	upgradeUntil(s, "v3", "")
	upgradeUntil(s, "v3", "")
	expect.Equal(t, "kept", []digest.Digest{"v3", "v2"}, s.Kept())
	expect.Equal(t, "report", turns.Report{Target: "v3", Done: turns.All(), Epoch: 3}, s.Report)
}

func TestEveryFailedAttemptRollsBackItsOwnTaskOnly(t *testing.T) {
	for task, want := range map[turns.Task]Parts{
		turns.Etcd:         allOf("v2"),
		turns.ControlPlane: {"v3", "v2", "v2"},
		turns.Kubelet:      {"v3", "v3", "v2"},
	} {
		s := upgradedOnce()
		for attempt := range 3 {
			upgradeUntil(s, "v3", task)
			s.RollBack()
			expect.Equal(t, fmt.Sprintf("parts after attempt %d at %s", attempt+1, task), want, s.Parts)
			expect.Equal(t, "previous", "v2", s.Previous)
		}
	}
}

func TestARollbackGoesToWhatLastWorkedAfterAnyInterruptions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := upgradedOnce()
		for range rapid.IntRange(1, 8).Draw(t, "attempts") {
			left := slices.DeleteFunc(slices.Clone(serverTasks), func(task turns.Task) bool {
				return s.Target != "" && task != turns.Stage && slices.Contains(s.Report.Done, task)
			})
			upgradeUntil(s, "v3", rapid.SampledFrom(left).Draw(t, "stops at"))
			if !s.CanRollBack() || !rapid.Bool().Draw(t, "fails") {
				continue
			}
			s.RollBack()
			want := allOf("v2")
			if slices.Contains(s.Report.Done, turns.Etcd) {
				want.Etcd = "v3"
			}
			if slices.Contains(s.Report.Done, turns.ControlPlane) {
				want.ControlPlane = "v3"
			}
			expect.Equal(t, "parts", want, s.Parts)
		}
		upgradeUntil(s, "v3", "")
		expect.Equal(t, "kept", []digest.Digest{"v3", "v2"}, s.Kept())
	})
}

func TestATaskThatMovesNothingHasNothingToRollBack(t *testing.T) {
	s := upgradedOnce()
	upgradeUntil(s, "v3", turns.ControlPlane)
	s.FinishTask(turns.ControlPlane)
	s.BeginTask(turns.Addons, false)
	expect.Equal(t, "it can roll back", false, s.CanRollBack())
}

func TestARerunClearsAFailureAndStagesAgain(t *testing.T) {
	s := upgradedOnce()
	upgradeUntil(s, "v3", turns.ControlPlane)
	s.Report.Failed = "control-plane failed"
	s.BeginUpgrade("v3 as a delta", "v3", false)
	expect.Equal(t, "report", turns.Report{Target: "v3", Done: []turns.Task{turns.Backup, turns.Etcd}, Epoch: 3}, s.Report)
}

func TestAbortGoesBackAndStopsTheOtherNodes(t *testing.T) {
	for etcdStays, want := range map[bool]Parts{false: allOf("v2"), true: {"v3", "v2", "v2"}} {
		for _, stop := range []turns.Task{turns.ControlPlane, turns.Kubelet, ""} {
			s := upgradedOnce()
			upgradeUntil(s, "v3", stop)
			s.Abort("v3", etcdStays)
			s.EndUpgrade()
			s.Finish("v2", 3)
			expect.Equal(t, "parts", want, s.Parts)
			expect.Equal(t, "kept", s.InUse(), s.Kept())
			open, failed := turns.Next([]turns.Node{{Name: "a", Report: s.Report}, {Name: "b"}}, "v3", 1)
			if len(open) > 0 || len(failed) != 1 {
				t.Errorf("the upgrade goes on: turns %v, failed %v", open, failed)
			}
		}
	}
}

func TestAnAbortedUpgradeCanBeginAgain(t *testing.T) {
	s := upgradedOnce()
	upgradeUntil(s, "v3", turns.ControlPlane)
	s.Abort("v3", true)
	s.EndUpgrade()
	s.Finish("v2", 3)
	upgradeUntil(s, "v3", "")
	expect.Equal(t, "kept", []digest.Digest{"v3", "v2"}, s.Kept())
	expect.Equal(t, "aborted", "", s.Report.Aborted)
}

func TestAdoptNeverTakesEtcdBack(t *testing.T) {
	for before, want := range map[Parts]Parts{
		allOf("v2"):        allOf("extras"),
		{"v3", "v2", "v2"}: {"v3", "extras", "extras"},
	} {
		s := State{Parts: before}
		s.Adopt("extras")
		expect.Equal(t, "state", State{Parts: want, Previous: "v2"}, s)
	}
}

func TestARollbackDoesNotReturnToALostBundle(t *testing.T) {
	s := upgradedOnce()
	upgradeUntil(s, "v3", turns.ControlPlane)
	s.Substitute("v3", "v3 again")
	s.RollBack()
	expect.Equal(t, "in use", []digest.Digest{"v3 again", "v2"}, s.InUse())
}

func TestJoinedRemembersTheClusterBefore(t *testing.T) {
	s := State{Member: Member{Joining: true, Vote: etcd.Ballot{Node: "a"}, Purpose: "new", Origin: &Origin{}}}
	expect.Equal(t, "it was a member before it joined", false, s.WasMember())
	for _, id := range []string{"first", "second", "second"} {
		s.Joined(id)
	}
	expect.Equal(t, "member", Member{Cluster: "second", Former: "first"}, s.Member)
	expect.Equal(t, "it was a member", true, s.WasMember())
}

func TestOnlyARemovalSinceTheInstallCounts(t *testing.T) {
	once := membership.Members{}.Remove("w1")
	twice := once.Readmit("w1").Remove("w1")
	for name, c := range map[string]struct {
		state State
		want  bool
	}{
		"never removed":    {State{Installed: true}, false},
		"removed":          {State{Installed: true, Members: once}, true},
		"being installed":  {State{Members: once}, false},
		"installed again":  {State{Installed: true, Members: once, Readmitted: once.Revision}, false},
		"removed a second": {State{Installed: true, Members: twice, Readmitted: once.Revision}, true},
	} {
		expect.Equal(t, name, c.want, c.state.Removed("w1"))
	}
}
