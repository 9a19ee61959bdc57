package site

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func (s *secrets) save(ctx context.Context, c *cluster.Cluster, dir string, to []age.Recipient, result *Result) error {
	write := func(path string, fill func(io.Writer) error) error {
		return atomicfile.Fill(path, 0o600, func(w io.Writer) error { return seal.Write(w, to, fill) })
	}
	if err := write(filepath.Join(dir, secretsFile), s.write); err != nil {
		return err
	}
	result.Kits, result.Kubeconfig = make([]string, len(c.Nodes)), filepath.Join(dir, "admin.kubeconfig")
	servers := c.With(cluster.Etcd, cluster.ControlPlane)
	err := parallel.Each(ctx, min(4, 2*runtime.NumCPU()), c.Nodes, func(i int, n cluster.Node) error {
		k, err := kit.New(s.Site, s.files, c, servers, n)
		if err != nil {
			return err
		}
		result.Kits[i] = filepath.Join(dir, "kits", n.Name+".kit")
		return write(result.Kits[i], k.Write)
	})
	if err != nil {
		return err
	}
	kubeconfig, err := s.kubeconfig(c)
	if err != nil {
		return err
	}
	if len(to) > 0 {
		if err := os.Remove(result.Kubeconfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		result.Kubeconfig += ".age"
	}
	return errors.Join(
		write(result.Kubeconfig, func(w io.Writer) error { _, err := w.Write(kubeconfig); return err }),
		atomicfile.Write(filepath.Join(dir, "ca.crt"), s.authority(kit.KubernetesCA).Cert, 0o644),
		removeOtherKits(dir, result.Kits))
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

// removeOtherKits removes the kits of nodes that left the cluster file. They hold live keys.
func removeOtherKits(dir string, keep []string) error {
	sorted := slices.Sorted(slices.Values(keep))
	entries, err := os.ReadDir(filepath.Join(dir, "kits"))
	for _, e := range entries {
		path := filepath.Join(dir, "kits", e.Name())
		if _, kept := slices.BinarySearch(sorted, path); !kept && strings.HasSuffix(path, ".kit") {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
