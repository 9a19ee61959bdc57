package etcdops

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// BackupFile is a backup on a host, and what decrypts it.
type BackupFile struct {
	Path string
	Keys seal.Keys
}

// Read checks the whole backup, and copies its snapshot on the way.
func (b BackupFile) Read(
	ctx context.Context, files disk.FS, snapshot io.Writer,
) (h backup.Header, kit []byte, err error) {
	if isFolder(files, b.Path) {
		return h, nil, fmt.Errorf("read backup %s: it is a folder; name one of the %s files", b.Path, backupSuffix)
	}
	f, err := files.Open(b.Path)
	if err != nil {
		return h, nil, err
	}
	defer f.Close()
	plain, err := b.Keys.Open(f)
	if err == nil {
		h, kit, err = backup.Read(ctx, plain, snapshot)
	}
	if err != nil {
		return h, nil, fmt.Errorf("read backup %s: %w", b.Path, err)
	}
	return h, kit, nil
}

func isFolder(files disk.FS, path string) bool {
	info, err := files.Lstat(files.Resolve(path))
	return err == nil && info.Mode.IsDir()
}

// Restore returns the restore of the backup, whose header is h, unless the node cannot run on its data.
func (b BackupFile) Restore(s *session.Session, h backup.Header, label string) (*Restore, error) {
	if err := checkBackup(s, h); err != nil {
		return nil, err
	}
	r := &Restore{Purpose: RestorePurpose(h, label), Revision: h.Revision}
	r.Snapshot = func(ctx context.Context, w io.Writer) error {
		_, _, err := b.Read(ctx, s.Host.Files, w)
		return err
	}
	if s.State.Restored == r.Purpose && HasData(s) {
		s.Out.Linef("note: this member was restored from this backup before, and keeps its data; " +
			"to restore it again, pass the same new --label on every member")
	}
	return r, nil
}

func checkBackup(s *session.Session, h backup.Header) error {
	if h.Site != s.Kit.Site.ID {
		return fmt.Errorf("the backup is another cluster's: %s (site %s), and this node's is %s (site %s); "+
			"nothing was changed", h.Cluster, h.Site, s.Kit.Cluster.Name, s.Kit.Site.ID)
	}
	const advice = "reset the nodes, and restore with --bundle and a bundle of the backup's minor version"
	if have := s.Bundles.Contents(s.State.ControlPlane).Kubernetes; !turns.SameMinor(have, h.Kubernetes) {
		return step.Advise(
			fmt.Errorf("the backup is of Kubernetes %s, and this node has %s; nothing was changed", h.Kubernetes, have), advice)
	}
	have := bundles.Version(s.Bundles.Contents(s.State.Etcd), "etcd")
	if semver.IsValid(have) && semver.Compare(semver.MajorMinor(have), semver.MajorMinor(h.Etcd)) < 0 {
		return step.Advise(
			fmt.Errorf("the backup is of etcd %s, and this node has the older %s; nothing was changed", h.Etcd, have), advice)
	}
	return nil
}
