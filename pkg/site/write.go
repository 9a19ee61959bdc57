package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"filippo.io/age"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	kubeconfigFile = "admin.kubeconfig"
	caFile         = "ca.crt"
)

// workers bounds parallel work on kits, as encrypting one takes 64 MiB.
func workers() int { return min(4, 2*runtime.NumCPU()) }

// writer writes a site folder from its secrets.
type writer struct {
	*folder
	secrets *secrets
	cluster *cluster.Cluster
	// to is empty if the folder is not encrypted.
	to []age.Recipient
}

// save writes the secrets first, and then all that derives from them, so a
// rerun can finish from any interruption. The folder kits comes last.
func (f *folder) save(ctx context.Context, s *secrets) (*Result, error) {
	s.encrypted = s.encrypted || f.Encrypt
	result := s.result()
	if f.DryRun {
		return result, nil
	}
	w, err := f.newWriter(s)
	if err != nil {
		return nil, err
	}
	if err := w.writeSecrets(); err != nil {
		return nil, err
	}
	if err := w.tidy(ctx); err != nil {
		return nil, err
	}
	if s.expired() { // Only Recover gets here. The secrets are all that replacing the CAs needs.
		return result, nil
	}
	result.Kubeconfig, err = w.writeAccess()
	if err != nil {
		return nil, err
	}
	result.Kits, err = w.writeKits(ctx)
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (f *folder) newWriter(s *secrets) (*writer, error) {
	c, err := s.cluster()
	if err != nil {
		return nil, err
	}
	w := &writer{folder: f, secrets: s, cluster: c}
	if s.encrypted {
		w.to, err = f.keys.ToPassphrase()
	}
	return w, err
}

// write stores what fill writes at each path in turn, encrypted if the folder is.
func (w *writer) write(fill func(io.Writer) error, paths ...string) error {
	var data bytes.Buffer
	if err := seal.Write(&data, w.to, fill); err != nil {
		return err
	}
	for _, path := range paths {
		if err := atomicfile.WriteSecret(path, data.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeSecrets() error { return w.write(w.secrets.write, find(w.Dir, secretsFile)) }

// writeAccess writes the CA certificate and the administrator's kubeconfig, whose path it returns.
func (w *writer) writeAccess() (string, error) {
	ca := w.secrets.authority(kit.KubernetesCA)
	if err := atomicfile.Write(find(w.Dir, caFile), ca.Cert, 0o644); err != nil {
		return "", err
	}
	kubeconfig, err := w.secrets.kubeconfig(w.cluster)
	if err != nil {
		return "", err
	}
	path := find(w.Dir, kubeconfigFile)
	if w.secrets.encrypted {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		path = find(w.Dir, kubeconfigFile+".age")
	}
	fill := func(out io.Writer) error {
		_, err := out.Write(kubeconfig)
		return err
	}
	return path, w.write(fill, path)
}

// kitPaths returns where each node's kit goes: to the folders of the current
// stages, if there were rotations, and last to the folder kits.
func (w *writer) kitPaths() (map[string][]string, error) {
	type place struct {
		dir   string
		nodes []cluster.Node
	}
	var places []place
	if epoch := w.secrets.Site.Epoch; epoch > 0 {
		places = append(places, place{w.stageDir(kit.StageNumber(epoch)), w.cluster.Nodes})
	}
	if epoch := w.secrets.Site.KeyEpoch; epoch > 0 {
		places = append(places, place{w.keyStageDir(epoch), w.cluster.With(cluster.ControlPlane)})
	}
	paths := map[string][]string{}
	for _, p := range append(places, place{w.kitsDir(), w.cluster.Nodes}) {
		if err := os.MkdirAll(p.dir, 0o700); err != nil {
			return nil, err
		}
		existing := kitFiles(p.dir)
		for _, n := range p.nodes {
			paths[n.Name] = append(paths[n.Name], cmp.Or(existing[n.Name], filepath.Join(p.dir, n.Name+".kit")))
		}
	}
	return paths, nil
}

// writeKits writes every kit, and returns the paths in the folder kits.
func (w *writer) writeKits(ctx context.Context) ([]string, error) {
	paths, err := w.kitPaths()
	if err != nil {
		return nil, err
	}
	written := make([]string, len(w.cluster.Nodes))
	servers := w.cluster.With(cluster.Etcd, cluster.ControlPlane)
	err = parallel.Each(ctx, workers(), w.cluster.Nodes, func(i int, n cluster.Node) error {
		k, err := kit.New(w.secrets.Site, w.secrets.files, w.cluster, servers, n)
		if err != nil {
			return err
		}
		written[i] = paths[n.Name][len(paths[n.Name])-1]
		return w.write(k.Write, paths[n.Name]...)
	})
	return written, err
}

func (s *secrets) kubeconfig(c *cluster.Cluster) ([]byte, error) {
	ca := s.authority(kit.KubernetesCA)
	admin, err := ca.Issue(kit.AdminRequest(), c.Certificates.Lifetime())
	if err != nil {
		return nil, err
	}
	return config.Workstation(c, c.With(cluster.ControlPlane)[0], kit.Admin, ca.Cert, admin)
}
