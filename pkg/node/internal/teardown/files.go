package teardown

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// records lists what is ours in the node's own folder, in the order of removal.
// The spares go first, so that a reset which is cut short is not taken for a node.
func records(h host.Host) []string {
	all := []string{
		session.AssignmentsFile, session.OutcomesFile, session.HandoutsDir,
		session.SpareDir, session.StateFile, config.Blobs, etcdops.PlainSnapshot,
		session.LedgerFile, config.Home + "/" + ledger.OriginalsName, session.KitFile, session.SiteDir,
	}
	return slices.DeleteFunc(all, func(file string) bool { return !h.Exists(file) })
}

func (t *teardown) listFiles(context.Context) []step.Change {
	changes := []step.Change{{What: "remove the node's records in " + config.Home}}
	for _, file := range slices.Concat(t.s.Ledger.Written(), t.s.Ledger.Contents(t.owned)) {
		changes = append(changes, step.Change{What: "undo " + file})
	}
	return changes
}

func (t *teardown) removeFiles(ctx context.Context) error {
	s := t.s
	opened := hostprep.OpenedFirewalld(s.Ledger)
	if err := s.Host.Kernel.Unmount(s.Ledger.Contents(t.owned)); err != nil {
		return fmt.Errorf("%w; no file was removed, as it could be on a volume", err)
	}
	hostprep.SpareRootFiles(s, t.node)
	if err := s.Ledger.Undo(t.owned); err != nil {
		return err
	}
	if err := s.Host.Units.Reload(ctx); err != nil {
		return err
	}
	if opened {
		if err := hostprep.ReloadFirewall(ctx, s.Host); err != nil {
			return err
		}
	}
	passing := []string{component.HoldFile, config.Fetching, session.ActivityFile, session.NextInstaller}
	for _, file := range append(passing, records(s.Host)...) {
		if err := s.Host.Files.RemoveAll(file); err != nil {
			return err
		}
	}
	_ = s.Host.Files.Remove(config.Home) // It stays if it is a mount, or the site has put something in it.
	return nil
}

// keepSite saves what may be the only copy of the CAs of a cluster that has since grown.
func (t *teardown) keepSite(context.Context) error {
	files := t.s.Host.Files
	kept := path.Join(t.node.Cluster.Etcd.Backups.Dir, "site-"+session.Stamp(time.Now()))
	if err := copyTree(files, session.SiteDir, kept); err != nil {
		return fmt.Errorf("copy %s to %s: %w", session.SiteDir, kept, err)
	}
	t.s.Out.Linef("the site folder is now %s; it holds the CAs' keys, so delete it once no node needs them", kept)
	return files.RemoveAll(session.SiteDir)
}

// copyTree copies, as the two folders may be on different filesystems.
func copyTree(files disk.FS, from, to string) error {
	info, err := files.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.Link != "":
		return files.Symlink(info.Link, to)
	case !info.Mode.IsDir():
		data, err := files.ReadFile(from)
		if err != nil {
			return err
		}
		return disk.Write(files, to, data, 0o600)
	}
	if err := files.MkdirAll(to, 0o700); err != nil {
		return err
	}
	names, err := files.ReadDir(from)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := copyTree(files, path.Join(from, name), path.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}
