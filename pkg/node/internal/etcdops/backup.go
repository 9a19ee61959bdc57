package etcdops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"filippo.io/age"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	backupSuffix = ".backup"
	backupLock   = "/run/kubeferry-backup.lock"
	// PlainSnapshot never goes where the backup does, which may be meant for encrypted files alone.
	PlainSnapshot = config.Home + "/snapshot.db"
)

// Backup says where a backup goes and who can read it.
type Backup struct {
	// Output is a file. If it is empty, the name starts with Kind, in the backup folder.
	Output, Kind string
	To           []age.Recipient
}

// Routine is the Kind of the backups of which only the newest are kept.
const Routine = "etcd"

// Take writes a verified snapshot with the node's kit, and returns its path and revision.
func (b Backup) Take(ctx context.Context, s *session.Session) (file string, revision int64, err error) {
	if b.Output != "" && isFolder(s.Host.Files, b.Output) {
		return "", 0, fmt.Errorf("%s is a folder; give -o a file, such as %s",
			b.Output, path.Join(b.Output, s.Kit.Cluster.Name+backupSuffix))
	}
	n := s.Node()
	// A member cut off from the quorum would hand out stale data without a word.
	current, err := session.Ask(ctx, s, "etcd", func(ctx context.Context, s *session.Session) (etcd.Cluster, error) {
		return ownCluster(ctx, s, n)
	})
	if err != nil {
		return "", 0, step.Advise(err, "run `nodeinstall etcd status` to see why; no backup was written or removed")
	}
	name := backupName{kind: b.Kind, node: n.Name, stamp: session.Stamp(time.Now()), cluster: current.ID}
	dir := n.Cluster.Etcd.Backups.Dir
	if s.Run.DryRun {
		return cmp.Or(b.Output, path.Join(dir, name.String())), 0, nil
	}
	unlock, err := disk.WaitForLock(ctx, s.Host.Files, backupLock)
	if err != nil {
		return "", 0, err
	}
	defer unlock()
	defer func() { _ = s.Host.Files.Remove(PlainSnapshot) }()
	if name.revision, err = snapshot(ctx, s, n); err != nil {
		return "", 0, err
	}
	if b.Output != "" {
		return b.Output, name.revision, b.writeOutput(ctx, s, name.revision)
	}
	file = path.Join(dir, name.String())
	if err := b.write(ctx, s, file, name.revision); err != nil || b.Kind != Routine {
		return file, name.revision, err
	}
	return file, name.revision, prune(ctx, s, n, name)
}

func (b Backup) writeOutput(ctx context.Context, s *session.Session, revision int64) error {
	if err := keepUnlessSuperseded(ctx, s, b.Output); err != nil {
		return err
	}
	if err := b.write(ctx, s, b.Output, revision); err != nil {
		return err
	}
	if err := listBackup(ctx, s, b.Output); err != nil {
		s.Out.Linef("note: the next backup of this name will keep this one beside it: %v", err)
	}
	return nil
}

func snapshot(ctx context.Context, s *session.Session, n desired.Node) (revision int64, err error) {
	c, err := s.Clients.Etcd()
	if err != nil {
		return 0, err
	}
	err = s.Host.Files.Fill(PlainSnapshot, 0o600, func(w io.Writer) error { return c.Snapshot(ctx, n.Address, w) })
	if err != nil {
		return 0, err
	}
	return inspectSnapshot(ctx, s, PlainSnapshot)
}

// inspectSnapshot has etcd's own tool walk a database, and returns its revision.
func inspectSnapshot(ctx context.Context, s *session.Session, file string) (int64, error) {
	out, err := s.Host.Run(ctx, etcdutl, "snapshot", "status", "--write-out=json", file)
	if err != nil {
		return 0, err
	}
	var status struct{ Revision int64 }
	err = json.Unmarshal(out, &status)
	return status.Revision, err
}

func (b Backup) write(ctx context.Context, s *session.Session, file string, revision int64) error {
	header := backup.Header{
		Cluster:    s.Kit.Cluster.Name,
		Site:       s.Kit.Site.ID,
		Node:       s.Kit.Node.Name,
		Taken:      time.Now().UTC().Truncate(time.Second),
		Kubernetes: s.Bundles.Contents(s.State.ControlPlane).Kubernetes,
		Etcd:       bundles.Version(s.Bundles.Contents(s.State.Etcd), "etcd"),
		Revision:   revision,
	}
	snapshot, err := s.Host.Files.Open(PlainSnapshot)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if err := s.Host.Files.MkdirAll(path.Dir(file), 0o700); err != nil {
		return err
	}
	return s.Host.Files.Fill(file, 0o600, func(w io.Writer) error {
		return seal.Write(w, b.To, func(w io.Writer) error { return backup.Write(ctx, w, header, s.Kit.Raw, snapshot) })
	})
}

// backupName holds all that pruning needs, as an encrypted backup shows nothing else.
type backupName struct {
	kind, node, stamp, cluster string
	revision                   int64
}

func (b backupName) String() string {
	return fmt.Sprintf("%s-%s-%s-%s-%d%s", b.kind, b.node, b.stamp, b.cluster, b.revision, backupSuffix)
}

var stampInName = regexp.MustCompile(`-(\d{8}T\d{6})\.\d{3}Z-.*\.backup$`)

// LastBackup returns when the newest backup in this member's folder was taken, or the zero time.
func LastBackup(s *session.Session) (last time.Time) {
	files, _ := s.Host.Files.ReadDir(s.Kit.Cluster.Etcd.Backups.Dir)
	for _, file := range files {
		if m := stampInName.FindStringSubmatch(file); m != nil {
			if taken, _ := time.Parse("20060102T150405", m[1]); taken.After(last) {
				last = taken
			}
		}
	}
	return last
}

var routineName = regexp.MustCompile(`^` + Routine + `-(.+)-(\d{8}T\d{6}\.\d{3}Z)-([0-9a-f]+)-(\d+)\.backup$`)

// surplus picks the backups to remove. Only those of one node and one cluster
// ID compete, so a new or restored cluster never pushes out the old one's. The
// revision orders them, as the clock may have stepped back.
func surplus(files []string, latest backupName, keep int) []string {
	var older []backupName
	for _, file := range files {
		m := routineName.FindStringSubmatch(file)
		if m == nil || m[1] != latest.node || m[3] != latest.cluster || file == latest.String() {
			continue
		}
		revision, _ := strconv.ParseInt(m[4], 10, 64)
		// One that is ahead of the live data has what the cluster has lost.
		if b := (backupName{Routine, m[1], m[2], m[3], revision}); revision <= latest.revision && b.String() == file {
			older = append(older, b)
		}
	}
	slices.SortFunc(older, func(a, b backupName) int {
		return cmp.Or(cmp.Compare(a.revision, b.revision), cmp.Compare(a.stamp, b.stamp))
	})
	var names []string
	for _, b := range older[:max(0, len(older)-max(0, keep-1))] {
		names = append(names, b.String())
	}
	return names
}

func prune(ctx context.Context, s *session.Session, n desired.Node, latest backupName) error {
	settings := n.Cluster.Etcd.Backups
	files, err := s.Host.Files.ReadDir(settings.Dir)
	old := surplus(files, latest, settings.Keep)
	if err != nil || len(old) == 0 {
		return err
	}
	if Inspect(ctx, s).Suspect {
		s.Out.Linef("note: no backup was removed, as etcd's data is in doubt; run `nodeinstall etcd status`")
		return nil
	}
	for _, name := range old {
		if err := s.Host.Files.Remove(path.Join(settings.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}
