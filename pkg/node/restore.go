package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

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
	return operate(ctx, opts, func(m *machine) error {
		header, packed, err := m.readBackup(ctx, r, io.Discard)
		if err != nil {
			return err
		}
		if m.kit == nil && opts.Kit == "" {
			k, err := kit.Read(bytes.NewReader(packed))
			if err != nil {
				return fmt.Errorf("read the backup's kit: %w", err)
			}
			m.use(k)
		}
		switch {
		case r.Bundle != "":
			err = m.prepare(ctx, r.Bundle)
		case m.state.Node == "":
			err = errors.New("this host is not a node; give it a bundle with --bundle, and its kit with --kit")
		default:
			err = errors.Join(m.takeKit(ctx), m.loadBundles(ctx))
		}
		if err != nil {
			return err
		}
		if err := errors.Join(m.requireEtcd(), m.checkBackup(header)); err != nil {
			return err
		}
		token := fmt.Sprintf("restored-%.16s", config.Digest(header.Snapshot.String(), r.Label)[len("sha256:"):])
		if m.state.Restored == token && m.hasEtcdData() {
			m.out.Linef("note: this member was restored from this backup before, and keeps its data; to restore it again, pass the same new --label on every member")
		}
		return m.install(ctx, variant{beforeEtcd: []step.Step{m.restoreStep(r, token)}})
	})
}

func (m *machine) readBackup(ctx context.Context, r RestoreOptions, snapshot io.Writer) (header backup.Header, packedKit []byte, err error) {
	f, err := os.Open(r.Backup)
	if err != nil {
		return header, nil, err
	}
	defer f.Close()
	plain, err := seal.Keys{Passphrase: m.opts.Passphrase, IdentityFile: r.IdentityFile}.Open(f)
	if err == nil {
		header, packedKit, err = backup.Read(ctx, plain, snapshot)
	}
	if err != nil {
		err = fmt.Errorf("read backup %s: %w", r.Backup, err)
	}
	return header, packedKit, err
}

func (m *machine) checkBackup(h backup.Header) error {
	if h.Site != m.kit.Site.ID {
		return fmt.Errorf("the backup is another cluster's: %s (site %s), and this node's is %s (site %s); nothing was changed", h.Cluster, h.Site, m.node.Cluster.Name, m.kit.Site.ID)
	}
	if have := m.bundles[m.state.ControlPlane].Contents.Kubernetes; semver.MajorMinor(have) != semver.MajorMinor(h.Kubernetes) {
		return fmt.Errorf("the backup is of Kubernetes %s, and this node has %s; nothing was changed\nreset the nodes, and restore with --bundle and a bundle of the backup's minor version", h.Kubernetes, have)
	}
	return nil
}

func (m *machine) restoreStep(r RestoreOptions, token string) step.Step {
	return step.Step{
		Name: "restore etcd's data", Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			if m.state.Restored != token || !m.hasEtcdData() {
				return errors.New("the data is not from this backup")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			// The new data is whole before the old is touched.
			work := filepath.Join(m.node.Cluster.Etcd.DataDir, "restoring")
			defer os.RemoveAll(work)
			if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
				return err
			}
			err := atomicfile.Fill(work+"/snapshot.db", 0o600, func(w io.Writer) error {
				_, _, err := m.readBackup(ctx, r, w)
				return err
			})
			n := m.newcomer()
			if err == nil {
				err = etcd.Restore(ctx, work+"/snapshot.db", work+"/data", token, n.Self, n.Peers)
			}
			for _, then := range []func() error{
				func() error { return m.stopControlPlane(ctx) },
				m.moveEtcdAside,
				func() error { return os.Rename(work+"/data/member", m.etcdData()) },
				func() error { return atomicfile.SyncDir(filepath.Dir(work)) },
			} {
				if err == nil {
					err = then()
				}
			}
			if err != nil {
				return err
			}
			m.state.Restored = token
			return m.save()
		},
	}
}

// stopControlPlane stops all here that holds the old data in memory.
func (m *machine) stopControlPlane(ctx context.Context) error {
	if m.node.Has(cluster.ControlPlane) && m.cri.Ready(ctx) == nil {
		if err := m.units.Stop(ctx, config.Kubelet); err != nil {
			return err
		}
		if err := m.cri.RemovePods(ctx, map[string]string{"tier": "control-plane", "io.kubernetes.pod.namespace": "kube-system"}); err != nil {
			return err
		}
	}
	return m.units.Stop(ctx, config.Etcd)
}
