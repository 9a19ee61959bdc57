package publish

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

// Download is a release file and the checksum file beside it.
type Download struct {
	Path    string  // the URL without its scheme
	Source  string  // a bare executable, or else
	Entries []Entry // the members of a gzipped tar

	SumName   string // the checksum file's name
	SumFormat string // its content: operand 1 is the hex digest and 2 the file's name
}

const sumLine = "%[1]s  %[2]s\n"

// Get returns a folder that holds the download at its Path.
func (d Download) Get(ctx context.Context, c *cache.Cache) (string, error) {
	name := path.Base(d.Path)
	return c.Get(ctx, "file-"+name, []any{format, d}, func(dir string) error {
		target := filepath.Join(dir, d.Path)
		err := os.MkdirAll(filepath.Dir(target), 0o755)
		if err != nil {
			return err
		}
		if d.Source != "" {
			err = os.Link(d.Source, target)
		} else {
			err = writeTarGz(target, d.Entries)
		}
		if err != nil {
			return err
		}
		sum, err := hashFile(target)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(filepath.Dir(target), d.SumName), fmt.Appendf(nil, d.SumFormat, sum, name), 0o644)
	})
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func github(repository, version, name string) string {
	return path.Join("github.com", repository, "releases/download", version, name)
}

// programs lists the named files of dir under prefix.
func programs(prefix, dir string, names ...string) []Entry {
	var entries []Entry
	if prefix != "" {
		entries = append(entries, Entry{Name: prefix})
	}
	for _, name := range names {
		entries = append(entries, Entry{Name: prefix + name, Source: filepath.Join(dir, name)})
	}
	return entries
}

// KubernetesFiles describes kubeadm, kubelet and kubectl, from parts.Kubernetes.
func KubernetesFiles(dir, arch, version string) []Download {
	var downloads []Download
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		downloads = append(downloads, Download{
			Path:    path.Join("dl.k8s.io/release", version, "bin/linux", arch, name),
			Source:  filepath.Join(dir, name),
			SumName: name + ".sha256", SumFormat: "%[1]s",
		})
	}
	return downloads
}

// EtcdFile describes etcd's tarball, from parts.Etcd.
func EtcdFile(dir, arch, version string) Download {
	top := "etcd-" + version + "-linux-" + arch
	return Download{
		Path: github("etcd-io/etcd", version, top+".tar.gz"),
		Entries: append(programs(top+"/", dir, "etcdctl", "etcdutl"),
			Entry{Name: top + "/etcd", Source: filepath.Join(dir, "server")},
			Entry{Name: top + "/README.md", Text: "Built from etcd's Go modules by kubeferry's lab.\n"}),
		SumName: "SHA256SUMS", SumFormat: sumLine,
	}
}

// HelmFile describes Helm's tarball, from parts.Helm.
func HelmFile(dir, arch, version string) Download {
	name := "helm-" + version + "-linux-" + arch + ".tar.gz"
	return Download{
		Path: "get.helm.sh/" + name, Entries: programs("linux-"+arch+"/", dir, "helm"),
		SumName: name + ".sha256sum", SumFormat: sumLine,
	}
}

// RuntimeFiles describes the tarballs of containerd and the CNI plugins, from parts.Runtime.
func RuntimeFiles(dir, arch string) []Download {
	number := strings.TrimPrefix(parts.ContainerdVersion, "v")
	containerd := "containerd-static-" + number + "-linux-" + arch + ".tar.gz"
	cni := "cni-plugins-linux-" + arch + "-" + parts.CNIVersion + ".tgz"
	return []Download{{
		Path:    github("containerd/containerd", parts.ContainerdVersion, containerd),
		Entries: programs("bin/", dir, "containerd", "containerd-shim-runc-v2", "ctr"),
		SumName: containerd + ".sha256sum", SumFormat: sumLine,
	}, {
		Path:    github("containernetworking/plugins", parts.CNIVersion, cni),
		Entries: programs("./", dir, "bridge", "host-local", "loopback", "portmap"),
		SumName: cni + ".sha256", SumFormat: sumLine,
	}}
}

// RuncFile describes runc. Its checksum file has the armour of upstream's
// clear-signed one, around no real signature.
func RuncFile(runc, arch string) Download {
	return Download{
		Path:    github("opencontainers/runc", parts.RuncVersion, "runc."+arch),
		Source:  runc,
		SumName: "runc.sha256sum",
		SumFormat: "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + sumLine +
			"-----BEGIN PGP SIGNATURE-----\n\nbm90IGEgc2lnbmF0dXJl\n-----END PGP SIGNATURE-----\n",
	}
}

// CrictlFile describes crictl's tarball, from parts.Crictl.
func CrictlFile(dir, arch, version string) Download {
	name := "crictl-" + version + "-linux-" + arch + ".tar.gz"
	return Download{
		Path:    github("kubernetes-sigs/cri-tools", version, name),
		Entries: programs("", dir, "crictl"),
		SumName: name + ".sha256", SumFormat: "%[1]s\n",
	}
}
