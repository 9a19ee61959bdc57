package node

import (
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// forEachDamagedRecord runs a test on a node that has one record, and its spare, truncated or deleted.
func forEachDamagedRecord(t *testing.T, test func(*rig)) {
	for _, file := range records {
		for name, harm := range map[string]func(*memfs.Tree, string){"truncated": truncate, "deleted": (*memfs.Tree).Delete} {
			t.Run(path.Base(file)+" "+name, func(t *testing.T) {
				scenario(t, single, func(r *rig) {
					r.machine("cp1").Edit(func(disk *memfs.Tree) {
						harm(disk, file)
						harm(disk, path.Join(session.SpareDir, path.Base(file)))
					})
					test(r)
				})
			})
		}
	}
}

func TestDamagedRecordsAreRebuilt(t *testing.T) {
	forEachDamagedRecord(t, func(r *rig) {
		r.mustFail("cp1", "status", "`nodeinstall repair")
		r.must("cp1", "support")
		r.must("cp1", "repair --kit KITS")
		r.must("cp1", "etcd backup")
		r.wantHealthy()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestANodeWithoutItsRecordsTakesOnlyTheBundleThatItRuns(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.machine("cp3").Edit(func(disk *memfs.Tree) { disk.Delete(config.Home) })
		r.mustFail("cp3", "status", "run `nodeinstall up BUNDLE --kit KITS`")
		r.mustFail("cp3", "up minor --kit KITS", "this node runs another kubelet than that of bundle minor")
		r.must("cp3", upWithKits)
		r.wantHealthy()
	})
}

func TestResetWorksWithDamagedRecords(t *testing.T) {
	forEachDamagedRecord(t, func(r *rig) {
		m := r.machine("cp1")
		r.must("cp1", "reset")
		for _, unit := range []string{config.Etcd, config.Kubelet, config.Containerd, config.Agent} {
			r.want(!m.Runs(unit), "%s still runs", unit)
		}
		left := slices.Concat(m.Files(config.UnitDir), m.Files(config.Home), m.Files(config.PKI))
		r.want(len(left) == 0, "reset left %v", left)
		r.must("cp1", upWithKits)
	})
}

func TestResetLeavesOnlyDataBackupsAndTheSitesFiles(t *testing.T) {
	const dataDir = "/var/data"
	f := clusterFile{nodes: single.nodes, more: "kubelet: {dataDir: " + dataDir + "}\nnetwork: {backend: host-gw}\n"}
	blankScenario(t, f, func(r *rig) {
		m := r.machine("cp1")
		m.Edit(func(disk *memfs.Tree) {
			disk.Mount(dataDir)
			disk.Mount(config.Home)
		})
		hosts := m.Text("/etc/hosts")
		r.must("cp1", upWithKits)
		m.Edit(func(disk *memfs.Tree) { disk.Put(dataDir+"/ledgers/2026.csv", "the site's") })
		route := host.Route{Network: netip.MustParsePrefix("10.244.200.0/24"), Gateway: netip.MustParseAddr("10.0.0.254")}
		m.AddRoute(route)

		r.must("cp1", "reset")
		r.want(m.HasRoute(route), "the site's route is gone")
		r.want(m.Text("/etc/hosts") == hosts, "/etc/hosts is now %q", m.Text("/etc/hosts"))
		left := slices.Concat(m.Files("/etc"), m.Files("/usr"), m.Files("/opt"), m.Files("/var"))
		left = slices.DeleteFunc(left, func(file string) bool { return strings.HasPrefix(file, etcdDir+"/aside-") })
		r.want(slices.Equal(left, []string{"/etc/hosts", dataDir + "/ledgers/2026.csv"}), "reset left %v", left)
	})
}

func TestResetKeepsTheSiteFolderOfAnInstallWithNoKit(t *testing.T) {
	blankScenario(t, clusterFile{nodes: single.nodes}, func(r *rig) {
		m := r.machine("cp1")
		r.must("cp1", "up base")
		r.wantHealthy()
		authorities := m.Text(session.SiteDir + "/authorities.tar")
		r.must("cp1", "reset")
		kept := slices.ContainsFunc(m.Files(backupDir), func(file string) bool { return m.Text(file) == authorities })
		r.want(authorities != "" && kept, "the CAs are gone")
	})
}

func TestADryResetListsEveryFileThatGoes(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		listed := r.must("cp1", "reset --dry-run").result.(*Result).Changes
		for _, file := range slices.Concat(m.Files("/root"), m.Files("/usr")) {
			undoes := func(c Change) bool { return c.What == "undo "+file }
			r.want(slices.ContainsFunc(listed, undoes), "%s is not listed", file)
		}
	})
}

func TestARebuiltLedgerTakesBackOnlyOurLinksForSudo(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		m.Edit(func(disk *memfs.Tree) {
			disk.Put("/usr/sbin/kubectl", "the site's")
			r.want(disk.Symlink(config.Bin+"nodeinstall", "/usr/sbin/nodeinstall") == nil, "no link was made")
			disk.Delete(session.LedgerFile)
		})
		r.must("cp1", "reset")
		left := m.Files("/usr")
		r.want(slices.Equal(left, []string{"/usr/sbin/kubectl"}), "reset left %v", left)
	})
}
