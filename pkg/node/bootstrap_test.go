package node

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
)

const upWithKits = "up base --kit KITS"

func blankScenario(t *testing.T, f clusterFile, test func(*rig)) {
	t.Helper()
	scenarioOn(t, func(t *testing.T) *rig { return blank(t, f) }, test)
}

func (r *rig) named(names ...string) (machines []*fake.Machine) {
	for _, name := range names {
		machines = append(machines, r.machine(name))
	}
	return machines
}

// mustAllFail runs a command on several machines at once. Each has to complain, with some texts.
func (r *rig) mustAllFail(line string, machines []*fake.Machine, texts ...string) {
	r.t.Helper()
	for _, o := range r.runAll(line, machines...) {
		r.want(!o.ok(), "%s on %s succeeded", line, o.machine.Name)
		r.wantText(o.complaint(), texts...)
	}
}

func (r *rig) wantNoEtcd(names ...string) {
	r.t.Helper()
	for _, m := range r.named(names...) {
		r.want(m.StoredData(etcdDir).Birth == 0, "%s has started an etcd", m.Name)
	}
}

func TestNodesInstallInAnyOrder(t *testing.T) {
	blankScenario(t, clusterFile{nodes: stacked.nodes}, func(r *rig) {
		list := onEach(upWithKits, r.named("w1", "cp3", "cp2", "cp1")...)
		for i := range list {
			list[i].delay = time.Duration(i) * 15 * time.Second
		}
		r.want(allOK(r.start(list...)), "an install failed")
		r.wantHealthy()
	})
}

func TestResetMembersWaitForASilentOneThatMayHoldTheData(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp1"))
		r.mustAll("reset", r.named("cp2", "cp3")...)
		r.mustAllFail(upWithKits, r.named("cp2", "cp3"), "cp1 may still hold its data", "--new-cluster")
		r.wantNoEtcd("cp2", "cp3")
		r.heal()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestMembersThatLostTheirDataDoNotStartEmptyAtBoot(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp1"))
		r.loseEtcdData(r.machine("cp2"))
		r.loseEtcdData(r.machine("cp3"))
		r.settle()
		r.mustAllFail("repair", r.named("cp2", "cp3"), "etcd does not answer on cp1")
		r.wantNoEtcd("cp2", "cp3")
	})
}

func TestAnOldMemberNeverMergesWithANewCluster(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		old := r.machine("cp1")
		r.powerOff(old)
		r.mustAll("reset", r.named("cp2", "cp3", "w1")...)
		r.mustAll(upWithKits+" --new-cluster", r.named("cp2", "cp3", "w1")...)
		old.Boot()
		r.settle()
		r.want(!old.Truth().Serves, "the old member serves beside the new cluster")
		r.mustFail("cp1", "status", "has the data of etcd cluster")
		r.mustFail("cp2", "check", "cp1")
	})
}

func TestResetEverywhereThenUpMakesANewCluster(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		before := r.machine("cp1").Truth().Etcd.Cluster
		r.mustAll("reset", r.machines()...)
		r.mustAll(upWithKits, r.machines()...)
		r.want(r.machine("cp1").Truth().Etcd.Cluster != before, "the new cluster has the old one's ID")
		r.wantHealthy()
	})
}

func TestALoneMemberWithoutItsDataStaysDownAndKeepsItsBackups(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		backups := m.Files(backupDir)
		r.loseEtcdData(m)
		r.mustFail("cp1", "repair", "no etcd member has data", "`nodeinstall etcd restore BACKUP`")
		for range 8 {
			r.want(m.RunJob(r.t.Context(), "kubeferry-backup.service") != nil, "the timer backed up nothing")
		}
		r.wantNoEtcd("cp1")
		r.want(slices.Equal(m.Files(backupDir), backups), "the backups are now %v", m.Files(backupDir))
		r.heal()
	})
}

func TestUpFinishesAFirstStartThatLeftAnEmptyMemberList(t *testing.T) {
	blankScenario(t, clusterFile{nodes: single.nodes}, func(r *rig) {
		m := r.machine("cp1")
		var power sync.WaitGroup
		power.Go(func() {
			for m.Truth().Etcd.Birth == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			m.Reboot()
		})
		r.run(m, upWithKits)
		power.Wait()
		r.settle()
		if data := m.Truth().Etcd; data.Birth == 0 || len(data.Members) > 0 {
			r.t.Fatalf("the power cut left %+v, and not a log with no members", data)
		}
		r.must("cp1", upWithKits)
		r.wantHealthy()
	})
}
