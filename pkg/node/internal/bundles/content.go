package bundles

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/entry"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// ProgramsGroup is the ledger's name for the files that bundles install.
const ProgramsGroup = "programs"

// Programs returns the files that a node's bundles install. runBy gives, for
// the name of a program, the units that must restart when it changes.
func (s *Set) Programs(st *state.State, runBy map[string][]string) []ledger.File {
	var files []ledger.File
	for _, root := range st.InUse() {
		isApp := slices.Contains(st.AppRoots(), root)
		for _, f := range s.Share(root).Files {
			if isApp || partOf(st, f.Name) == root {
				files = append(files, s.installs(root, f, runBy)...)
			}
		}
	}
	return ledger.InGroup(ProgramsGroup, withoutRepeats(files)...)
}

// withoutRepeats keeps one copy of a file that several bundles bring, as they do Helm.
func withoutRepeats(files []ledger.File) []ledger.File {
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(f ledger.File) bool {
		repeated := seen[f.Path]
		seen[f.Path] = true
		return repeated
	})
}

// partOf returns the bundle that a core program comes from now.
func partOf(st *state.State, program string) digest.Digest {
	switch program {
	case "etcd":
		return st.Etcd
	case "kubeadm":
		return st.ControlPlane
	}
	return st.Node
}

func (s *Set) installs(root digest.Digest, f archive.File, runBy map[string][]string) []ledger.File {
	restarts := func(paths ...string) (units []string) {
		for _, p := range paths {
			if path.Dir(p)+"/" == config.Bin {
				units = append(units, runBy[path.Base(p)]...)
			}
		}
		return units
	}
	var files []ledger.File
	for _, e := range f.Entries {
		files = append(files, ledger.File{
			Path:    e.Path,
			Mode:    e.Mode,
			Digest:  e.Content.Digest,
			Restart: restarts(append(f.Links(), e.Path)...),
			Open: func(ctx context.Context) (io.ReadCloser, error) {
				return entry.Open(ctx, s.Get(root), e)
			},
		})
	}
	for _, link := range f.Links() {
		files = append(files, ledger.File{Path: link, Link: f.Entries[0].Path, Restart: restarts(link)})
	}
	return files
}

// Program returns the entry that a bundle installs as a command.
func (s *Set) Program(root digest.Digest, name string) (archive.Entry, bool) {
	for _, f := range s.Share(root).Files {
		for _, e := range f.Entries {
			if e.Path == config.Bin+name || slices.Contains(f.Provides, name) {
				return e, true
			}
		}
	}
	return archive.Entry{}, false
}

// Image is one of a node's images, and where it comes from.
type Image struct {
	containerd.Image
	Bundle digest.Digest
	// Component is the core component that it is, if any.
	Component string
}

// Images returns the images of some bundles. Where two give one name, the earlier wins.
func (s *Set) Images(roots []digest.Digest) []Image {
	var images []Image
	named := map[string]bool{}
	for _, root := range roots {
		for _, i := range s.Share(root).Images {
			image := Image{Image: forContainerd(i), Bundle: root, Component: i.Component}
			for _, name := range []string{i.Name(), i.NameByDigest()} {
				if !named[name] {
					named[name] = true
					image.Names = append(image.Names, name)
				}
			}
			if len(image.Names) > 0 {
				images = append(images, image)
			}
		}
	}
	return images
}

func forContainerd(i archive.Image) containerd.Image {
	v := i.Variants[0]
	image := containerd.Image{
		ID:   v.Config.Digest,
		Root: ocispec.Descriptor{MediaType: i.MediaType, Digest: i.Root.Digest, Size: i.Root.Size},
	}
	for _, b := range slices.Concat(v.Manifests, []archive.Blob{v.Config}, v.Layers) {
		image.Blobs = append(image.Blobs, ocitar.Blob{Digest: b.Digest, Size: b.Size})
	}
	return image
}

// ImageIDs lists the IDs of some bundles' images, sorted.
func (s *Set) ImageIDs(roots []digest.Digest) []string {
	var ids []string
	for _, root := range roots {
		for _, image := range s.Share(root).Images {
			ids = append(ids, image.Variants[0].Config.Digest.String())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
