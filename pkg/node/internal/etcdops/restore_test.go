package etcdops

import (
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/backup"
)

var restoreTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestASecondRestoreOfABackupLandsPastTheFirst(t *testing.T) {
	const backedUp, writesPerSecond = 5000, 50_000
	first := backedUp + revisionJump(backedUp, restoreTime)
	for _, later := range []time.Duration{time.Second, time.Hour, 365 * 24 * time.Hour} {
		reached := first + writesPerSecond*int64(later.Seconds())
		second := backedUp + revisionJump(backedUp, restoreTime.Add(later))
		if second <= reached {
			t.Errorf("after %s it lands at %d, and clients have seen %d", later, second, reached)
		}
	}
}

func TestTheRevisionJumpsForwardWhateverTheClock(t *testing.T) {
	revision := revisionJump(0, restoreTime)
	for _, now := range []time.Time{{}, time.Unix(0, 0), restoreTime.Add(-time.Hour), restoreTime} {
		if jump := revisionJump(revision, now); jump < 1_000_000_000 {
			t.Errorf("at %s it jumps by %d", now, jump)
		}
	}
}

func TestARestoreIsNamedForItsSnapshotAndLabel(t *testing.T) {
	one := backup.Header{Node: "a", Snapshot: digest.FromString("one")}
	two := backup.Header{Node: "a", Snapshot: digest.FromString("two")}
	names := map[string]bool{newCluster: true}
	for _, name := range []string{RestorePurpose(one, ""), RestorePurpose(one, "again"), RestorePurpose(two, "")} {
		if names[name] {
			t.Errorf("%s names two things", name)
		}
		names[name] = true
	}
}
