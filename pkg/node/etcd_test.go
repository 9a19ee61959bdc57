package node

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestRecoverSavesTheLastSurvivorsData(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.reimage(r.machine("cp1"))
		r.reimage(r.machine("cp2"))
		r.mustFail("cp3", "status", "run `nodeinstall etcd recover` on cp3")
		r.mustFail("cp3", "etcd recover", "`nodeinstall etcd recover --without cp1,cp2` here")
		r.must("cp3", "etcd recover --without cp1,cp2")
		r.mustAll(upWithKits, r.named("cp1", "cp2")...)
		r.wantHealthy()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestRecoverLeavesAQuorumAlone(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		before := r.machine("cp1").Truth().Etcd.Cluster
		r.wantText(r.must("cp1", "etcd recover").output, "nothing to recover")
		r.want(r.machine("cp1").Truth().Etcd.Cluster == before, "the cluster was rebuilt")
	})
}

func TestRecoverSendsAMemberWithoutDataToTheQuorum(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.loseEtcdData(r.machine("cp1"))
		r.mustFail("cp1", "etcd recover", "etcd has a quorum on cp2", "run `nodeinstall repair` here")
	})
}

func TestRecoverNamesAStoppedMemberThatMayHaveNewerData(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp3"))
		r.settle()
		r.want(r.write(), "two members took no write")
		r.powerOff(r.machine("cp1"))
		r.mustFail("cp2", "etcd restore BACKUP", "gave up waiting") // It leaves etcd stopped there.
		r.machine("cp3").Boot()
		for _, command := range []string{"etcd recover --dry-run", "etcd recover"} {
			r.mustFail("cp3", command, "etcd does not run on cp2, whose data may be newer", "`nodeinstall repair` on cp2")
		}
		r.machine("cp1").Boot()
		r.must("cp2", "repair")
		r.wantHealthy()
		r.want(len(r.guard.writes) == 4, "writes were given up")
	})
}

// recoverBesideTwoThatReturn has cp3 rebuild etcd while the others are off, and then boots them.
func (r *rig) recoverBesideTwoThatReturn() (old []*fake.Machine) {
	old = r.named("cp1", "cp2")
	for _, m := range old {
		r.powerOff(m)
	}
	r.wantText(r.must("cp3", "etcd recover").output, "cp1 does not answer")
	for _, m := range old {
		m.Boot()
	}
	r.start(r.agentRounds(0)...) // At boot, etcd waits for the agent's first round.
	r.settle()
	return old
}

func TestMembersThatReturnAfterARecoveryDoNotServeTheOldCluster(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		old := r.recoverBesideTwoThatReturn()
		r.powerOff(r.machine("cp3"))
		for _, m := range old {
			r.powerOff(m)
			m.Boot()
		}
		r.settle()
		r.want(!r.write(), "the old cluster took a write")
		r.mustFail("cp1", "repair", "the cluster that replaced this member's does not answer")

		r.machine("cp3").Boot()
		r.settle()
		r.mustFail("cp1", "status", "which has replaced it", "`nodeinstall repair`")
		r.mustFail("cp1", upWithKits, "which has replaced it", "run `nodeinstall repair` here")
		r.must("cp1", "repair")
		r.must("cp2", "repair")
		r.wantHealthy()
	})
}

// Repair may find no log yet, and then joins a second time. That must cost neither cluster its data.
func TestRepairOfAFencedMemberOutlastsAnEtcdThatIsSlowToMakeItsLog(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.recoverBesideTwoThatReturn()
		cp1 := r.machine("cp1")
		old := cp1.StoredData(etcdDir)
		r.want(old.Birth != 0, "the fenced member has no data to keep")
		cp1.DelayEtcd(time.Second)
		r.must("cp1", "repair")
		r.must("cp2", "repair")
		r.wantHealthy()
		r.wantMembers("cp1", "cp2", "cp3")
		r.want(len(r.guard.writes) == 3, "writes were given up")
		inOldData := func(file string) bool {
			folder, _, _ := strings.Cut(file, "/member/")
			return reflect.DeepEqual(cp1.StoredData(folder), old)
		}
		r.want(slices.ContainsFunc(cp1.Files(etcdDir), inOldData), "the replaced cluster's data was not kept")
	})
}

func TestAFencedMemberCanBeRecoveredIfItsReplacementIsLost(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.recoverBesideTwoThatReturn()
		r.mustFail("cp1", "etcd recover", "etcd has a quorum on cp3")
		r.reimage(r.machine("cp3"))
		r.must("cp1", "etcd recover --without cp2,cp3")
		r.must("cp2", "repair")
		r.must("cp3", upWithKits)
		r.wantHealthy()
	})
}

func TestRestoresOfDifferentBackupsNameEachOther(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		outcomes := r.start(
			order{machine: r.machine("cp1"), line: "etcd restore BACKUP --label one"},
			order{machine: r.machine("cp2"), line: "etcd restore BACKUP --label two", delay: time.Second})
		r.wantText(outcomes[0].complaint(), "the restore on cp2 has another backup or --label")
		r.wantText(outcomes[0].output, "`nodeinstall repair` cancels")
		r.mustAll("repair", r.named("cp1", "cp2")...)
		r.wantHealthy()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestDefragCuresAnEtcdThatIsFullOfHistory(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		must(0, r.world.FillEtcd(false))
		r.mustFail("cp1", "status", "NOSPACE", "`nodeinstall etcd defrag`")
		r.mustFail("cp1", "check", "NOSPACE")
		r.mustFail("cp1", "etcd status", "NOSPACE")
		r.must("cp2", "etcd defrag")
		r.wantHealthy()
	})
}

func TestTheQuotaCanBeRaisedWhileEtcdIsFull(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		must(0, r.world.FillEtcd(true))
		r.mustFail("cp1", "etcd defrag", "still full of live data", "quota-backend-bytes")
		r.editSite(func(f *clusterFile) { f.quota = 2 })
		r.mustAll(upWithKits, r.machines(cluster.Etcd)...)
		r.wantHealthy()
	})
}

func TestRepairRejoinsAMemberWhoseDatabaseIsCorrupt(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.corruptEtcdData(r.machine("cp2"))
		r.mustFail("cp2", upWithKits, "run `nodeinstall repair` here")
		r.wantText(r.must("cp2", "repair").output, "etcd's old data is now in "+etcdDir+"/aside-")
		r.wantHealthy()
	})
}

func TestRepairNamesRestoreForALoneCorruptDatabase(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.corruptEtcdData(r.machine("cp1"))
		r.mustFail("cp1", "repair", "corrupt", "`nodeinstall etcd restore BACKUP`")
		r.must("cp1", "etcd restore BACKUP")
		r.wantHealthy()
	})
}

func TestRepairReplacesDataThatDiffers(t *testing.T) {
	for detected, finding := range map[bool]string{false: "the data on cp2 differs", true: "alarm CORRUPT"} {
		t.Run(finding, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.machine("cp2").FlawEtcd(detected)
				r.mustFail("cp1", "status", finding, "run `nodeinstall repair` on cp2")
				r.must("cp2", "repair")
				r.wantHealthy()
			})
		})
	}
}

func TestEtcdStatusDescribesEveryMember(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		report := r.must("cp1", "etcd status").result.(*EtcdReport)
		r.want(report.Cluster == r.machine("e1").Truth().Etcd.Cluster, "it names cluster %s", report.Cluster)
		var names []string
		for _, m := range report.Members {
			names = append(names, m.Name)
			r.want(m.Version == "v3.6.14" && m.Hash != "" && m.Quota == 2<<30, "it says %+v", m)
		}
		r.want(slices.Equal(names, []string{"e1", "e2", "e3"}), "it lists %v", names)
	})
}
