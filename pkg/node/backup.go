package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	backupLock   = "/run/kubeferry-backup.lock"
	backupSuffix = ".backup"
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
	m, err := look(opts)
	if err != nil {
		return nil, err
	}
	defer m.close()
	if err := errors.Join(m.requireEtcd(), m.loadBundles(ctx)); err != nil {
		return nil, err
	}
	made, err := m.backup(ctx, b)
	if err != nil {
		return nil, advise(ctx, err)
	}
	return made, nil
}

func (m *machine) requireEtcd() error {
	if err := m.requireKit(); err != nil || m.node.Has(cluster.Etcd) {
		return err
	}
	return fmt.Errorf("%s is not an etcd member; run this on %s", m.node.Name, m.node.Cluster.With(cluster.Etcd)[0].Name)
}

func (m *machine) backupName(prefix string) string {
	return filepath.Join(m.node.Cluster.Etcd.Backups.Dir, prefix+m.node.Name+"-"+time.Now().UTC().Format("20060102T150405.000Z")+backupSuffix)
}

func (m *machine) backup(ctx context.Context, b BackupOptions) (*BackupResult, error) {
	to, err := m.recipients(b)
	if err != nil {
		return nil, err
	}
	made := &BackupResult{Path: cmp.Or(b.Output, m.backupName("etcd-")), Encrypted: len(to) > 0}
	if m.opts.DryRun {
		return made, m.quorum().Probe(ctx)
	}
	lock := flock.New(backupLock)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	const snapshot = home + "/snapshot.db" // The plain copy never goes where the backup does.
	defer os.Remove(snapshot)
	if made.Revision, err = m.snapshot(ctx, snapshot); err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	if err := errors.Join(m.kit.Write(&packed), os.MkdirAll(filepath.Dir(made.Path), 0o700)); err != nil {
		return nil, err
	}
	header := backup.Header{
		Cluster: m.node.Cluster.Name, Site: m.kit.Site.ID, Node: m.node.Name, Taken: time.Now().UTC().Truncate(time.Second), Revision: made.Revision,
		Kubernetes: m.bundles[m.state.ControlPlane].Contents.Kubernetes, Etcd: versions(m.bundles[m.state.Etcd].Contents).Etcd,
	}
	err = atomicfile.Fill(made.Path, 0o600, func(w io.Writer) error {
		return seal.Write(w, to, func(w io.Writer) error { return backup.Write(ctx, w, header, packed.Bytes(), snapshot) })
	})
	if err != nil || b.Output != "" {
		return made, err
	}
	return made, pruneBackups(filepath.Dir(made.Path), "etcd-"+m.node.Name+"-", m.node.Cluster.Etcd.Backups.Keep)
}

func (m *machine) recipients(b BackupOptions) ([]age.Recipient, error) {
	switch {
	case b.Encrypt:
		return seal.Keys{Passphrase: m.opts.Passphrase}.ToPassphrase()
	case len(b.Recipients) > 0:
		return seal.Recipients(b.Recipients)
	}
	return seal.Recipients(m.node.Cluster.Etcd.Backups.Recipients)
}

func (m *machine) snapshot(ctx context.Context, path string) (revision int64, err error) {
	identity, err := m.identity(kit.EtcdCA)
	if err != nil {
		return 0, err
	}
	c, err := etcd.New(identity, m.node.Address)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	atomicfile.Sweep(path)
	if err := atomicfile.Fill(path, 0o600, func(w io.Writer) error { return c.Snapshot(ctx, w) }); err != nil {
		return 0, err
	}
	return etcd.Inspect(ctx, path)
}

// pruneBackups keeps the newest of one node's backups. The folder may be shared with other nodes.
func pruneBackups(dir, prefix string, keep int) error {
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		_, notOurs := time.Parse(stampFormat, strings.TrimSuffix(strings.TrimPrefix(e.Name(), prefix), backupSuffix))
		return notOurs != nil || !strings.HasPrefix(e.Name(), prefix) || !strings.HasSuffix(e.Name(), backupSuffix)
	})
	for _, e := range entries[:max(0, len(entries)-keep)] {
		err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
	}
	return err
}
