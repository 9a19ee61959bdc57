package publish

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
)

// Image is an index of an image for Arch and a placeholder for another
// platform, which a correct client leaves alone.
type Image struct {
	Repository string
	Tags       []string
	Arch       string
	Entrypoint string   // may be empty
	Cmd        []string `json:",omitempty"`
	User       string
	Layers     [][]Entry
}

type mediaTypes struct{ index, manifest, config, layer types.MediaType }

func (im Image) mediaTypes() mediaTypes {
	if strings.HasPrefix(im.Repository, "registry.k8s.io/") {
		return mediaTypes{types.DockerManifestList, types.DockerManifestSchema2, types.DockerConfigJSON, types.DockerLayer}
	}
	return mediaTypes{types.OCIImageIndex, types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer}
}

// Get returns the image's index, backed by the cache.
func (im Image) Get(ctx context.Context, c *cache.Cache) (v1.ImageIndex, error) {
	dir, err := c.Get(ctx, "image-"+path.Base(im.Repository), []any{format, im}, im.write)
	if err != nil {
		return nil, err
	}
	top, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, err
	}
	return top.ImageIndex(manifest.Manifests[0].Digest)
}

// Merge adds the real image of one index from Get to another.
func Merge(index, other v1.ImageIndex) (v1.ImageIndex, error) {
	manifest, err := other.IndexManifest()
	if err != nil {
		return nil, err
	}
	entry := manifest.Manifests[1]
	image, err := other.Image(entry.Digest)
	if err != nil {
		return nil, err
	}
	return mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: entry}), nil
}

func (im Image) write(dir string) error {
	scratch := filepath.Join(dir, "scratch")
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, im.mediaTypes().index)
	// The placeholder is first, so that taking the first entry is not enough.
	for _, arch := range []string{"s390x", im.Arch} {
		layers := im.Layers
		if arch != im.Arch {
			layers = [][]Entry{{{Name: "README", Text: im.Repository + " has no programs for " + arch + " in the lab.\n"}}}
		}
		image, err := im.assemble(scratch, arch, layers)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index})); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}

func (im Image) assemble(scratch, arch string, layers [][]Entry) (v1.Image, error) {
	media := im.mediaTypes()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: strings.Fields(im.Entrypoint), Cmd: im.Cmd, User: im.User, WorkingDir: "/",
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	if err != nil {
		return nil, err
	}
	image = mutate.ConfigMediaType(mutate.MediaType(image, media.manifest), media.config)
	for i, entries := range layers {
		file := filepath.Join(scratch, fmt.Sprintf("%s-%d.tar.gz", arch, i))
		if err := writeTarGz(file, entries); err != nil {
			return nil, err
		}
		layer, err := tarball.LayerFromFile(file, tarball.WithMediaType(media.layer))
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}
