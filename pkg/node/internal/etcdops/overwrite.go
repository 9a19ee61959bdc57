package etcdops

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// A script that always writes to one name must not replace the last backup of a
// lost cluster with one of its empty successor. An encrypted file does not show
// whose it is, so a member lists the digests of what it wrote. The list lies with
// its data, and so ends with a reset, a restore or a lost disk.

// maxListedBackups covers a script that goes round one name for each hour of a week.
const maxListedBackups = 200

func backupListFile(s *session.Session) string {
	return path.Join(component.EtcdData(s.Kit.Cluster), "kubeferry-backups")
}

func listedBackups(s *session.Session) []string {
	return strings.Fields(s.Host.Text(backupListFile(s)))
}

// keepUnlessSuperseded renames a file that is not known to be an earlier backup of this member's data.
func keepUnlessSuperseded(ctx context.Context, s *session.Session, file string) error {
	info, err := s.Host.Files.Lstat(file)
	if err != nil || !info.Mode.IsRegular() || info.Size == 0 {
		return nil //nolint:nilerr // There is nothing to keep, and the write names any fault of the path.
	}
	sum, err := disk.Sum(ctx, s.Host.Files, file)
	if err != nil {
		return err
	}
	if slices.Contains(listedBackups(s), sum.String()) && !Inspect(ctx, s).Suspect {
		return nil
	}
	kept := file + ".replaced-" + session.Stamp(time.Now())
	if err := s.Host.Files.Rename(file, kept); err != nil {
		return err
	}
	s.Out.Linef("note: the earlier %s may hold data that this backup lacks, and is now %s", file, kept)
	return nil
}

// listBackup lets a later backup replace this one.
func listBackup(ctx context.Context, s *session.Session, file string) error {
	sum, err := disk.Sum(ctx, s.Host.Files, file)
	if err != nil {
		return err
	}
	sums := append(listedBackups(s), sum.String())
	sums = sums[max(0, len(sums)-maxListedBackups):]
	return disk.Write(s.Host.Files, backupListFile(s), []byte(strings.Join(sums, "\n")+"\n"), 0o600)
}
