package publish

import (
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

// KubernetesImages describes the control plane and kube-proxy, from parts.Kubernetes.
func KubernetesImages(base Base, dir, version string) []Image {
	var images []Image
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		layers := [][]Entry{base.Libc, {{Name: "go-runner", Source: filepath.Join(dir, "kube-log-runner")}}}
		if name == "kube-proxy" {
			layers = [][]Entry{base.Libc, base.Shell, base.Netfilter, layers[1]}
		}
		images = append(images, Image{
			Repository: "registry.k8s.io/" + name, Tags: []string{version}, Entrypoint: "/go-runner",
			Layers: append(layers, programs("usr/local/bin/", dir, name)),
		})
	}
	return images
}

// CoreDNSImage describes CoreDNS, from parts.CoreDNS.
func CoreDNSImage(dir, version string) Image {
	// cap_net_bind_service=ep, as a revision 2 vfs_cap_data. With it the kernel
	// refuses to start CoreDNS in a container that has dropped that capability.
	bindService := []byte{0: 0x01, 3: 0x02, 5: 0x04, 19: 0}
	return Image{
		Repository: "registry.k8s.io/coredns/coredns", Tags: []string{version},
		Entrypoint: "/coredns", User: "65532:65532",
		Layers: [][]Entry{{{Name: "coredns", Source: filepath.Join(dir, "coredns"), Capabilities: bindService}}},
	}
}

// FlannelImage describes flannel, from parts.Addons.
func FlannelImage(base Base, dir string) Image {
	return Image{
		Repository: "ghcr.io/flannel-io/flannel", Tags: []string{parts.FlannelVersion}, Entrypoint: "/opt/bin/flanneld",
		Layers: [][]Entry{base.Libc, base.Shell, base.Netfilter, {
			{Name: "opt/bin/flanneld", Source: filepath.Join(dir, "flannel")},
			{Name: "opt/bin/install-conf", Source: filepath.Join(dir, "install_conf")},
		}},
	}
}

// FlannelCNIImage describes the image that carries flannel's CNI plugin, from parts.FlannelCNI.
func FlannelCNIImage(base Base, dir string) Image {
	return Image{
		Repository: "ghcr.io/flannel-io/flannel-cni-plugin", Tags: []string{"v1.9.1-flannel3"}, Entrypoint: "/bin/sh",
		Layers: [][]Entry{base.Libc, base.Shell, programs("", dir, "flannel")},
	}
}

// ProgramImages describes pause and the test workload, from parts.Programs.
func ProgramImages(dir string) []Image {
	return []Image{{
		Repository: "registry.k8s.io/pause", Tags: []string{"3.10", "3.10.1", "3.10.2"},
		Entrypoint: "/pause", User: "65535:65535", Layers: [][]Entry{programs("", dir, "pause")},
	}, {
		Repository: "registry.example.com/lab/workload", Tags: []string{"v1"},
		Entrypoint: "/workload", Layers: [][]Entry{programs("", dir, "workload")},
	}}
}
