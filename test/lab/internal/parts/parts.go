package parts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
)

// The versions that the tool modules pin. A test keeps the two in step.
const (
	EtcdVersion       = "v3.6.14"
	ContainerdVersion = "v2.3.4"
	RuncVersion       = "v1.4.3"
	CNIVersion        = "v1.9.1"
	CrictlVersion     = "v1.34.0"
	CoreDNSVersion    = "v1.13.2"
	FlannelVersion    = "v0.28.9"
)

const criTools = "sigs.k8s.io/cri-tools"

// Runtime builds containerd, containerd-shim-runc-v2, ctr and the CNI plugins
// bridge, host-local, loopback and portmap.
func Runtime(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	const containerd, cni = "github.com/containerd/containerd/v2", "github.com/containernetworking/plugins"
	return build{
		Name: "containerd-cni", Module: "node", Arch: arch,
		Packages: []string{
			containerd + "/cmd/containerd", containerd + "/cmd/containerd-shim-runc-v2", containerd + "/cmd/ctr",
			cni + "/plugins/main/bridge", cni + "/plugins/ipam/host-local",
			cni + "/plugins/main/loopback", cni + "/plugins/meta/portmap",
		},
		Set: []string{
			containerd + "/version.Version=" + ContainerdVersion,
			cni + "/pkg/utils/buildversion.BuildVersion=" + CNIVersion,
		},
	}.get(ctx, c)
}

// Etcd builds server (which is etcd), etcdctl and etcdutl.
func Etcd(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	b := build{
		Name: "etcd-" + version, Module: "node", Arch: arch,
		Packages: []string{"go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/etcdctl/v3", "go.etcd.io/etcd/etcdutl/v3"},
	}
	if version != EtcdVersion {
		b.Module, b.GoMod = b.Name, "module lab/etcd\n\ngo 1.26.0\n\n"
		for _, module := range b.Packages {
			b.GoMod += fmt.Sprintf("require %s %s\n", module, version)
		}
	}
	return b.get(ctx, c)
}

// Addons builds coredns, crictl, flannel (which is flanneld) and install_conf,
// together because all the large ones compile the same client-go.
func Addons(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	const flannel = "github.com/flannel-io/flannel"
	return build{
		Name: "coredns-flannel-crictl", Module: "addons", Arch: arch,
		Cgo:      arch == "amd64", // flannel has C code only there.
		Debian:   []string{"gcc", "libc6-dev"},
		Packages: []string{"./coredns", flannel, flannel + "/cmd/install_conf", criTools + "/cmd/crictl"},
		Set: []string{
			flannel + "/pkg/version.Version=" + FlannelVersion,
			criTools + "/pkg/version.Version=" + CrictlVersion,
		},
	}.get(ctx, c)
}

// CoreDNS returns a folder with coredns.
func CoreDNS(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	if version == CoreDNSVersion {
		return Addons(ctx, c, arch)
	}
	addons, err := build{Module: "addons"}.source(ctx)
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(filepath.Join(addons, "coredns/main.go"))
	if err != nil {
		return "", err
	}
	return build{
		Name: "coredns-" + version, Module: "coredns-" + version, Arch: arch,
		GoMod:    "module lab/coredns\n\ngo 1.26.0\n\nrequire github.com/coredns/coredns " + version + "\n",
		Main:     string(program),
		Packages: []string{"."},
	}.get(ctx, c)
}

// Crictl returns a folder with crictl.
func Crictl(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	if version == CrictlVersion {
		return Addons(ctx, c, arch)
	}
	return build{
		Name: "crictl-" + version, Module: "crictl-" + version, Arch: arch,
		GoMod:    "module lab/crictl\n\ngo 1.26.0\n\nrequire " + criTools + " " + version + "\n",
		Packages: []string{criTools + "/cmd/crictl"},
		Set:      []string{criTools + "/pkg/version.Version=" + version},
	}.get(ctx, c)
}

// Helm returns a folder with helm.
func Helm(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	const helm = "helm.sh/helm/v4"
	return build{
		Name: "helm-" + version, Module: "helm-" + version, Arch: arch,
		GoMod:    "module lab/helm\n\ngo 1.26.0\n\nrequire " + helm + " " + version + "\n",
		Packages: []string{helm + "/cmd/helm"},
		Set:      []string{helm + "/internal/version.version=" + version},
	}.get(ctx, c)
}

// FlannelCNI builds flannel, the CNI plugin, from the last release of the
// standard plugins that had it.
func FlannelCNI(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	const cni = "github.com/containernetworking/plugins"
	return build{
		Name: "flannel-cni", Module: "flannel-cni", Arch: arch,
		Packages: []string{cni + "/plugins/meta/flannel"},
		Set:      []string{cni + "/pkg/utils/buildversion.BuildVersion=v0.9.1"},
	}.get(ctx, c)
}

// Programs builds the lab's own pause and workload.
func Programs(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	return build{
		Name: "pause-workload", Module: "programs", Arch: arch, Packages: []string{"./pause", "./workload"},
	}.get(ctx, c)
}

// Runc builds a static runc and returns the program's own path.
func Runc(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	dir, err := build{
		Name: "runc", Module: "runc", Arch: arch, Cgo: true,
		Debian:   []string{"gcc", "libc6-dev", "libseccomp-dev", "pkg-config"},
		Packages: []string{"github.com/opencontainers/runc"},
	}.get(ctx, c)
	return filepath.Join(dir, "runc"), err
}
