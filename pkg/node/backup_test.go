package node

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestAWorkerAddedSinceTheBackupWorksAfterARestore(t *testing.T) {
	scenario(t, single, func(r *rig) {
		worker := r.addNodes(nodeAt("w1", 11, cluster.Worker))[0]
		r.must("w1", upWithKits)
		r.must("cp1", "etcd restore BACKUP")
		r.mustFail("w1", "status", "not registered")
		worker.Reboot() // It registers again, and gets another range than its pods may have.
		r.settle()
		r.must("w1", upWithKits)
		r.wantHealthy()
	})
}

func TestUpRegistersAWorkerThatARestoreHasForgotten(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.mustAll(upWithKits, r.addNodes(nodeAt("w1", 11, cluster.Worker))...)
		r.must("cp1", "etcd restore BACKUP")
		r.wantText(r.must("w1", upWithKits).output, "register the node", "move the pods to the node's new range")
		r.wantHealthy()
	})
}

func TestABackupFromBeforeAPatchUpgradeCanBeRestored(t *testing.T) {
	for name, onNewHost := range map[string]bool{"in place": false, "on a new host": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, single, func(r *rig) {
				m := r.machine("cp1")
				r.must("cp1", "upgrade patch")
				if onNewHost {
					r.reimage(m)
				}
				r.must("cp1", r.restoreLine(m))
				r.wantText(r.world.Image("DaemonSet/kube-proxy"), releases[patchBundle].kubernetes)
				r.wantHealthy()
			})
		})
	}
}

func TestABackupOfAnotherMinorVersionIsRefused(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.must("cp1", "upgrade minor")
		r.mustFail("cp1", "etcd restore BACKUP", "the backup is of Kubernetes v1.36.4", "nothing was changed")
		r.wantHealthy()
	})
}

func TestAFolderIsNotTakenForABackup(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.mustFail("cp1", "etcd restore /var/backups/kubeferry", "it is a folder")
		r.mustFail("cp1", "etcd backup /var/backups", "is a folder; give -o a file, such as /var/backups/test.backup")
	})
}

func TestOnlyTheOldestBackupsOfThisClusterArePruned(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		earlier := m.Files(backupDir)
		r.must("cp1", "etcd restore BACKUP")
		var taken []string
		for range 4 {
			r.write()
			taken = append(taken, r.must("cp1", "etcd backup").result.(*BackupResult).Path)
		}
		want := slices.Concat(earlier, taken[2:])
		r.want(slices.Equal(m.Files(backupDir), want), "the backups are %v, want %v", m.Files(backupDir), want)
	})
}

func TestTheNewestBackupIsKeptAfterTheClockStepsBack(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		r.takeBackup(m)
		// A bubble's clock only goes forward, so the backups get the names that a clock a year ahead gives.
		m.Edit(func(disk *memfs.Tree) {
			for _, file := range disk.Files(backupDir) {
				must(0, disk.Rename(file, strings.Replace(file, "-2000", "-2001", 1)))
			}
		})
		r.write()
		latest := r.must("cp1", "etcd backup").result.(*BackupResult).Path
		kept := m.Files(backupDir)
		r.want(len(kept) == 2 && slices.Contains(kept, latest), "the backups are %v, want two with %s", kept, latest)
	})
}

func TestANamedBackupReplacesOnlyAnEarlierOneOfTheSameData(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		const folder, backUp = "/srv/nightly", "etcd backup /srv/nightly/dc1.backup"
		r.must("cp1", backUp)
		r.write()
		r.must("cp1", backUp)
		r.want(len(m.Files(folder)) == 1, "the files are %v, want one", m.Files(folder))

		r.must("cp1", "etcd restore BACKUP")
		r.wantText(r.must("cp1", backUp).output, "may hold data that this backup lacks", "dc1.backup.replaced-")
		r.must("cp1", backUp)
		r.want(len(m.Files(folder)) == 2, "the files are %v, want the new backup and the one from before the restore",
			m.Files(folder))
	})
}
