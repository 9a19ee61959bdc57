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
	"github.com/kubeferry/kubeferry/internal/node/kube"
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

// writeKits writes each kit to the current stage's folder, if there was a
// rotation, and then to the folder kits. It returns the paths in the latter.
func (w *writer) writeKits(ctx context.Context) ([]string, error) {
	dirs := []string{w.kitsDir()}
	if w.secrets.Site.Epoch > 0 {
		dirs = []string{w.stageDir(stageNumber(w.secrets.Site.Epoch)), w.kitsDir()}
	}
	paths := map[string][]string{}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		existing := kitFiles(dir)
		for _, n := range w.cluster.Nodes {
			paths[n.Name] = append(paths[n.Name], cmp.Or(existing[n.Name], filepath.Join(dir, n.Name+".kit")))
		}
	}
	written := make([]string, len(w.cluster.Nodes))
	servers := w.cluster.With(cluster.Etcd, cluster.ControlPlane)
	err := parallel.Each(ctx, workers(), w.cluster.Nodes, func(i int, n cluster.Node) error {
		k, err := kit.New(w.secrets.Site, w.secrets.files, w.cluster, servers, n)
		if err != nil {
			return err
		}
		written[i] = paths[n.Name][len(dirs)-1]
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
	server := config.PublicAPI(c, c.With(cluster.ControlPlane)[0])
	return kube.Kubeconfig{Cluster: c.Name, User: kit.Admin, Server: server, CA: ca.Cert, Pair: admin}.Marshal()
}
