package etcdops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

const etcdutl = config.Bin + "etcdutl"

// Restore is a backup to restore.
type Restore struct {
	// Purpose is the same on every member that restores this backup with this label.
	Purpose  string
	Revision int64
	// Snapshot writes the backup's snapshot, and fails unless it is whole.
	Snapshot func(context.Context, io.Writer) error
}

// RestorePurpose identifies a restore of a backup.
func RestorePurpose(h backup.Header, label string) string {
	return fmt.Sprintf("restored-%.16s", digest.Digest(config.Digest(h.Snapshot.String(), label)).Encoded())
}

// restoreStep has one member restore the backup, and the others join it. The
// old data stays in place until the one or the other is certain.
func (m *member) restoreStep() step.Step {
	r := m.opts.Restore
	return step.Step{
		Name:  "restore etcd's data",
		Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			if m.s.State.Restored != r.Purpose || !HasData(m.s) {
				return errors.New("the data is not from this backup")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			if err := m.stopUsers(ctx); err != nil {
				return err
			}
			if HasData(m.s) {
				m.s.Out.Linef("note: etcd is now stopped here, with its old data; " +
					"`nodeinstall repair` cancels a restore that is still waiting")
			}
			d, err := m.gather(ctx, r.Purpose)
			switch {
			case err != nil:
				return err
			case d.action == join:
				return rollout.Restart(ctx, m.s, m.node, m.unit)
			}
			return m.rebuild(ctx, state.Origin{Restored: r.Purpose}, r.Revision, func(snapshot string) error {
				return m.s.Host.Files.Fill(snapshot, 0o600, func(w io.Writer) error { return r.Snapshot(ctx, w) })
			})
		},
	}
}

// stopUsers stops all here that holds the old data in memory.
func (m *member) stopUsers(ctx context.Context) error {
	if err := rollout.StopControlPlane(ctx, m.s); err != nil {
		return err
	}
	return m.stop(ctx)
}

func (m *member) workDir() string { return path.Join(m.node.Cluster.Etcd.DataDir, "restoring") }

func (m *member) staged() string { return path.Join(m.workDir(), "data", "member") }

// stagedLog is beside a log that has a folder of its own, as that may be on another disk.
func (m *member) stagedLog() string {
	if hasSeparateLog(m.node.Cluster) {
		return component.EtcdLog(m.node.Cluster) + ".restoring"
	}
	return path.Join(m.staged(), "wal")
}

// rebuild makes this member a new cluster of one, from the database that fill
// writes. The new data is whole, and on record, before the old is touched.
func (m *member) rebuild(ctx context.Context, origin state.Origin, revision int64, fill func(file string) error) error {
	files := m.s.Host.Files
	for _, dir := range []string{m.workDir(), m.stagedLog()} {
		if err := files.RemoveAll(dir); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(m.workDir(), 0o700); err != nil {
		return err
	}
	snapshot := path.Join(m.workDir(), "snapshot.db")
	if err := fill(snapshot); err != nil {
		return err
	}
	peerURL := etcd.PeerURL(m.node.Address)
	_, err := m.s.Host.Run(ctx, etcdutl, "snapshot", "restore", snapshot,
		"--data-dir="+path.Dir(m.staged()),
		"--wal-dir="+m.stagedLog(),
		"--name="+m.node.Name,
		"--initial-cluster="+m.node.Name+"="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster-token="+rand.Text(),
		"--skip-hash-check="+strconv.FormatBool(origin.Restored == ""), // A member's own file has no hash.
		"--bump-revision="+strconv.FormatInt(revisionJump(revision, time.Now()), 10),
		"--mark-compacted")
	if err != nil {
		return err
	}
	origin.Replaces = m.s.State.Member.Cluster
	origin.Former = m.s.State.Member.Former
	m.s.State.Member.Origin = &origin
	if err := m.s.Save(); err != nil {
		return err
	}
	return m.swap(ctx)
}

// revisionJump puts the revision past any that a client has seen, so that none
// takes its cache for newer than the data. A fixed jump would land a second
// restore of one backup below where the first had got to, so the clock sets the mark.
func revisionJump(revision int64, now time.Time) int64 {
	const least, perMillisecond = 1_000_000_000, 100
	return max(least, now.UnixMilli()*perMillisecond-revision)
}

func (m *member) swapIsPending() bool {
	return m.s.State.Member.Origin != nil && m.s.Host.Exists(m.workDir())
}

// swapStep finishes a restore or a recovery that was interrupted with its new data ready.
func (m *member) swapStep() step.Step {
	return step.Step{
		Name:  "put etcd's rebuilt data in place",
		Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			if m.swapIsPending() {
				return errors.New("a restore or a recovery was interrupted")
			}
			return nil
		}),
		Apply: m.swap,
	}
}

func (m *member) swap(ctx context.Context) error {
	if m.s.Host.Exists(m.staged()) {
		if err := m.stopUsers(ctx); err != nil { // A reboot may have started them again.
			return err
		}
		if err := m.moveAside(); err != nil {
			return err
		}
		if err := m.s.Host.Files.Rename(m.staged(), component.EtcdData(m.node.Cluster)); err != nil {
			return err
		}
	}
	if m.s.Host.Exists(m.stagedLog()) { // Unless it is separate, it has just moved with the data.
		if err := m.s.Host.Files.Rename(m.stagedLog(), component.EtcdLog(m.node.Cluster)); err != nil {
			return err
		}
	}
	m.s.State.Restored = m.s.State.Member.Origin.Restored
	m.s.State.Member.Joining = true
	if err := m.s.Save(); err != nil {
		return err
	}
	return m.s.Host.Files.RemoveAll(m.workDir())
}

// recordOrigin tells the other nodes that this cluster replaces theirs.
func recordOrigin(ctx context.Context, s *session.Session, c etcd.Client, id string) error {
	if s.State.Member.Origin == nil {
		return nil
	}
	// Alarms come along in the data, from members that are gone.
	if err := disarmDeparted(ctx, c); err != nil {
		return err
	}
	if hasRoom(ctx, c) == nil { // The quota may have been raised for this very write.
		if err := disarm(ctx, c, isNoSpace); err != nil {
			return err
		}
	}
	origin := *s.State.Member.Origin
	origin.Cluster = id
	if origin.Restored != "" { // The nodes may have been upgraded since the backup.
		if err := c.Delete(ctx, string(record.ReleaseKey)); err != nil {
			return err
		}
	}
	err := record.OriginKey.Set(ctx, c, false, origin)
	if errors.Is(err, etcd.ErrFull) {
		return step.Fatal(step.Advise(err, session.Defrag))
	}
	return err
}
