package node

import (
	"context"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// BackupOptions say where a backup goes and who can read it.
type BackupOptions struct {
	// Output is a file. Empty means a new one in etcd.backups.dir, where only the newest are kept.
	Output string
	// Recipients are age public keys, in place of etcd.backups.recipients. Encrypt uses the passphrase instead.
	Recipients []string
	Encrypt    bool
}

// BackupResult describes a backup.
type BackupResult struct {
	Path      string `json:"path"`
	Revision  int64  `json:"revision"`
	Encrypted bool   `json:"encrypted"`
}

// Backup writes a verified snapshot of etcd, with this node's kit.
func Backup(ctx context.Context, b BackupOptions, opts Options) (*BackupResult, error) {
	return takeBackup(ctx, host.Local(), b, opts)
}

func takeBackup(ctx context.Context, h host.Host, b BackupOptions, opts Options) (*BackupResult, error) {
	return withSession(ctx, h, opts, func(s *session.Session) (*BackupResult, error) {
		if err := s.Require(cluster.Etcd); err != nil {
			return nil, err
		}
		if err := s.LoadBundles(ctx); err != nil {
			return nil, err
		}
		to, err := b.recipients(s.Kit.Cluster, opts)
		if err != nil {
			return nil, err
		}
		file, revision, err := etcdops.Backup{Output: b.Output, Kind: etcdops.Routine, To: to}.Take(ctx, s)
		return &BackupResult{Path: file, Revision: revision, Encrypted: len(to) > 0}, err
	})
}

func (b BackupOptions) recipients(c *cluster.Cluster, opts Options) ([]age.Recipient, error) {
	switch {
	case b.Encrypt:
		return seal.Keys{Passphrase: opts.Passphrase}.ToPassphrase()
	case len(b.Recipients) > 0:
		return seal.Recipients(b.Recipients)
	}
	return seal.Recipients(c.Etcd.Backups.Recipients)
}

// RestoreOptions say what to restore from.
type RestoreOptions struct {
	Backup string
	// IdentityFile holds the age key of an encrypted backup.
	IdentityFile string
	// Bundle installs a host that is not a node. Its kit is Options.Kit, or else the backup's.
	Bundle string
	// Label, the same on every member, sets this restore apart from an earlier one of the same backup.
	Label string
}

// Restore rebuilds this etcd member from a backup, and moves any data that it
// had aside. Run it with the same backup on every member, in any order.
func Restore(ctx context.Context, r RestoreOptions, opts Options) (*Result, error) {
	return restore(ctx, host.Local(), r, opts)
}

func restore(ctx context.Context, h host.Host, r RestoreOptions, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		file := etcdops.BackupFile{Path: r.Backup, Keys: seal.Keys{Passphrase: opts.Passphrase, IdentityFile: r.IdentityFile}}
		header, packedKit, err := file.Read(ctx, h.Files, io.Discard)
		if err != nil {
			return err
		}
		if s.Kit == nil && opts.Kit == "" {
			if s.Own, err = session.ParseKit(packedKit); err != nil {
				return fmt.Errorf("read the backup's kit: %w", err)
			}
			s.UseKit(s.Own)
			s.Out.Linef("note: this host takes the backup's kit, with the keys and CAs of that time; " +
				"if they have been replaced since, give --kit with the current one")
		}
		if err := r.prepare(ctx, s, opts); err != nil {
			return err
		}
		restoring, err := file.Restore(s, header, r.Label)
		if err != nil {
			return err
		}
		if err := hostprep.RequirePreflight(ctx, s); err != nil {
			return err
		}
		return plan.Reconcile(ctx, s, plan.Options{Etcd: etcdops.Options{Restore: restoring, Rejoin: true}})
	})
}

func (r RestoreOptions) prepare(ctx context.Context, s *session.Session, opts Options) error {
	switch {
	case r.Bundle != "":
		if err := prepare(ctx, s, r.Bundle, opts); err != nil {
			return err
		}
		return s.Require(cluster.Etcd)
	case s.State.Node == "":
		return errors.New("this host is not a node; give it a bundle with --bundle, and its kit with --kit")
	}
	s.Waive(opts.Waive)
	return openNode(ctx, s, opts, cluster.Etcd)
}
