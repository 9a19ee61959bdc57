package node

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// part returns the bundle that a core component comes from now.
func (m *machine) part(component string) digest.Digest {
	switch {
	case component == "etcd":
		return m.state.Etcd
	case component == "kubeadm" || slices.Contains(config.StaticPods(), component):
		return m.state.ControlPlane
	}
	return m.state.Node
}

// programs returns the files that the bundles install.
func (m *machine) programs() []ledger.File {
	var files []ledger.File
	for _, root := range m.inUse() {
		for _, f := range m.share(root).Files {
			if m.part(f.Name) != root && !slices.Contains(m.apps(), root) {
				continue
			}
			restart := runBy(f.Links()...)
			for _, e := range f.Entries {
				files = append(files, ledger.File{
					Path: e.Path, Mode: e.Mode, Digest: e.Content.Digest, Restart: append(runBy(e.Path), restart...),
					Open: func(ctx context.Context) (io.ReadCloser, error) { return config.OpenEntry(ctx, m.bundles[root], e) },
				})
			}
			for _, link := range f.Links() {
				files = append(files, ledger.File{Path: link, Link: f.Entries[0].Path, Restart: runBy(link)})
			}
		}
	}
	return files
}

func runBy(paths ...string) (units []string) {
	for _, p := range paths {
		if path.Dir(p)+"/" == config.Bin {
			units = append(units, map[string][]string{
				"containerd": {config.Containerd}, "kubelet": {config.Kubelet}, "etcd": {config.Etcd}, "nodeinstall": {config.Balancer, config.Agent},
			}[path.Base(p)]...)
		}
	}
	return units
}
