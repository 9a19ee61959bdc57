package etcdops

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func takenOn(day int, revision int64) backupName {
	stamp := session.Stamp(time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC))
	return backupName{kind: Routine, node: "cp", stamp: stamp, cluster: "c1", revision: revision}
}

func fileNames(backups ...backupName) (names []string) {
	for _, b := range backups {
		names = append(names, b.String())
	}
	return names
}

func TestPruningRemovesTheOldest(t *testing.T) {
	all := []backupName{takenOn(1, 9), takenOn(2, 10), takenOn(3, 10), takenOn(4, 100)}
	expect.Equal(t, "removed", fileNames(all[:2]...), surplus(fileNames(all...), all[3], 2))
}

func TestPruningGoesByRevisionWhenTheClockSteppedBack(t *testing.T) {
	all := []backupName{takenOn(20, 10), takenOn(2, 20), takenOn(1, 30)}
	expect.Equal(t, "removed", fileNames(all[0]), surplus(fileNames(all...), all[2], 2))
}

func TestPruningKeepsOtherFiles(t *testing.T) {
	old, latest := takenOn(1, 10), takenOn(2, 20)
	files := []string{
		old.String(),
		latest.String(),
		strings.Replace(old.String(), "-c1-", "-c2-", 1),
		strings.Replace(old.String(), "-cp-", "-cp-1-", 1),
		strings.Replace(old.String(), Routine, "before-upgrade", 1),
		strings.Replace(old.String(), "-10.", "-010.", 1),
		strings.Replace(old.String(), "-10.", "-99999999999999999999.", 1),
		old.String() + ".copy",
		"etcd-cp-20250101T000000.000Z.backup", // Release 0.1 did not name the cluster.
		takenOn(1, 21).String(),               // It has writes that the cluster has lost.
	}
	expect.Equal(t, "removed", fileNames(old), surplus(files, latest, 1))
}

func TestPruningNeverRemovesTheLastGoodBackup(t *testing.T) {
	backups := rapid.Custom(func(t *rapid.T) backupName {
		b := takenOn(rapid.IntRange(1, 28).Draw(t, "day"), rapid.Int64Range(1, 12).Draw(t, "revision"))
		b.cluster = rapid.SampledFrom([]string{"c1", "c1", "c2"}).Draw(t, "cluster")
		return b
	})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(backups, 1, 20, backupName.String).Draw(t, "backups")
		keep := rapid.IntRange(0, 5).Draw(t, "keep")
		latest := all[0]
		removed := surplus(fileNames(all...), latest, keep)
		rivals := 0
		for _, b := range all {
			if b.cluster == latest.cluster && b.revision <= latest.revision && b != latest {
				rivals++
			} else if slices.Contains(removed, b.String()) {
				t.Fatalf("%s is removed after %s", b, latest)
			}
		}
		if left := 1 + rivals - len(removed); left != min(1+rivals, max(1, keep)) {
			t.Fatalf("%d of %d are left", left, 1+rivals)
		}
	})
}
