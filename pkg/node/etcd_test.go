package node

import (
	"slices"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestRecoverSavesTheLastSurvivorsData(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.reimage(r.machine("cp1"))
		r.reimage(r.machine("cp2"))
		r.mustFail("cp3", "status", "run `nodeinstall etcd recover` on cp3")
		r.must("cp3", "etcd recover")
		r.mustAll(upWithKits, r.named("cp1", "cp2")...)
		r.wantHealthy()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestRecoverLeavesAQuorumAlone(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		before := r.machine("cp1").Truth().Etcd.Cluster
		r.must("cp1", "etcd recover")
		r.want(r.machine("cp1").Truth().Etcd.Cluster == before, "the cluster was rebuilt")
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
		r.wantText(r.must("cp2", "repair").output, "etcd's data is now in "+etcdDir+"/aside-")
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
