package bundles

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// RebuildState works out a lost state from the store. Each part comes from the
// newest bundle whose program is the installed one. If none is, the state is empty.
func (s *Set) RebuildState(ctx context.Context) state.State {
	var st state.State
	apps := map[string]digest.Digest{}
	var systems []digest.Digest
	for _, root := range s.stored(ctx) {
		if c := s.Contents(root); c.Kubernetes == "" {
			apps[c.Name] = root
		} else {
			systems = append(systems, root)
		}
	}
	slices.Reverse(systems)
	installed := func(program string) digest.Digest {
		i := slices.IndexFunc(systems, func(root digest.Digest) bool { return s.isInstalled(ctx, root, program) })
		if i < 0 {
			return ""
		}
		return systems[i]
	}
	st.Node = cmp.Or(installed("kubelet"), installed("etcd"), installed(catalog.Installer))
	if st.Node == "" {
		return st
	}
	st.Installed = true
	st.Apps = apps
	st.Etcd = cmp.Or(installed("etcd"), st.Node)
	st.ControlPlane = cmp.Or(installed("kubeadm"), st.Node)
	if st.ControlPlane != st.Node {
		st.Target = st.ControlPlane
		st.Previous = st.Node
	}
	return st
}

// stored loads every bundle whose root is in the store, and lists them from the oldest.
func (s *Set) stored(ctx context.Context) []digest.Digest {
	names, _ := s.Store.Files.ReadDir(s.Store.Dir)
	var roots []digest.Digest
	written := map[digest.Digest]time.Time{}
	for _, name := range names {
		root := blob.FromHex(name)
		info, err := s.Store.Files.Lstat(path.Join(s.Store.Dir, name))
		if err == nil && blob.Valid(root) && info.Size <= fetch.MaxManifest && s.Load(ctx, root) == nil {
			roots = append(roots, root)
			written[root] = info.Written
		}
	}
	slices.SortStableFunc(roots, func(a, b digest.Digest) int { return written[a].Compare(written[b]) })
	return roots
}

func (s *Set) isInstalled(ctx context.Context, root digest.Digest, program string) bool {
	entry, has := s.Program(root, program)
	if !has {
		return false
	}
	sum, _ := disk.Sum(ctx, s.Store.Files, entry.Path)
	return sum == entry.Content.Digest
}

// checkSourceIsInstalled keeps a node that has lost all record of its bundle from changing
// its versions unguarded. One program of a release is evidence enough, as another may be damaged.
func (s *Set) checkSourceIsInstalled(ctx context.Context) error {
	root := s.Source.Digest()
	for _, release := range [][]string{{"kubelet", "kubeadm", "kubectl"}, {"etcd", "etcdctl", "etcdutl"}} {
		present := slices.DeleteFunc(release, func(program string) bool {
			entry, has := s.Program(root, program)
			return !has || !disk.Exists(s.Store.Files, entry.Path)
		})
		matches := func(program string) bool { return s.isInstalled(ctx, root, program) }
		if len(present) > 0 && !slices.ContainsFunc(present, matches) {
			return step.Advise(
				fmt.Errorf("this node runs another %s than that of bundle %s, so nothing was changed",
					present[0], s.Source.Contents.Name),
				"run `nodeinstall up BUNDLE --kit KITS` with the bundle that it runs; if you have none that fits, "+
					"run `nodeinstall reset` here first")
		}
	}
	return nil
}
