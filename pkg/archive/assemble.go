package archive

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

// New describes a bundle whose blobs open will supply.
func New(contents Contents, lock []byte, open Opener) (*Bundle, error) {
	b := &Bundle{Contents: &contents, inline: map[digest.Digest][]byte{}, open: open}
	contents.Files = slices.Clone(contents.Files)
	for i, f := range contents.Files {
		contents.Files[i].Manifest = b.keep(encode(f.manifest()))
	}
	contents.Addons = slices.Clone(contents.Addons)
	for i, a := range contents.Addons {
		layer := a.Objects.as(typeJSON)
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: a.Name + ".json"}
		contents.Addons[i].Manifest = b.keep(encode(artifact(typeAddon, []ocispec.Descriptor{layer})))
	}
	layers := []ocispec.Descriptor{b.keep(encode(contents)).as(typeContents), b.keep(lock).as(typeLock)}
	for _, blob := range contents.ordered() {
		layers = append(layers, blob.as(typeBytes))
	}
	root := artifact(typeBundle, layers)
	if len(contents.Packages) > 0 || slices.ContainsFunc(contents.Addons, func(a Addon) bool { return a.Helm }) {
		root.ArtifactType = typeBundleV2
	}
	if len(contents.Extras) > 0 {
		root.ArtifactType = typeBundleV3
	}
	b.setRoot(encode(root), root)
	if len(b.root) > fetch.MaxManifest || layers[0].Size > maxDocument {
		return nil, fmt.Errorf("%d blobs are more than one bundle can list; make several bundles", len(layers))
	}
	return b, b.validate()
}

func encode(v any) []byte {
	data, _ := json.Marshal(v) // Only our own plain structs come here.
	return data
}

func artifact(artifactType string, layers []ocispec.Descriptor) ocispec.Manifest {
	return ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: artifactType,
		Config:       emptyBlob().as(ocispec.MediaTypeEmptyJSON),
		Layers:       layers,
	}
}

func (f File) manifest() ocispec.Manifest {
	var layers []ocispec.Descriptor
	for _, e := range f.Entries {
		layer := e.Stored.as(typeZstd)
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: path.Base(e.Path) + ".zst"}
		if e.Stored == e.Content {
			layer.MediaType, layer.Annotations[ocispec.AnnotationTitle] = typeBytes, path.Base(e.Path)
		}
		layers = append(layers, layer)
	}
	m := artifact(typeFile, layers)
	m.Annotations = map[string]string{"io.kubeferry.upstream.sha256": f.SHA256}
	return m
}

// ordered puts manifests first, then the installers, which a user takes out of
// the first part of a split archive, then the rest.
func (c *Contents) ordered() []Blob {
	rank := map[digest.Digest]int{}
	for _, f := range c.Files {
		rank[f.Manifest.Digest] = -2
	}
	for _, a := range c.Addons {
		rank[a.Manifest.Digest] = -2
	}
	for _, i := range c.Images {
		for _, v := range i.Variants {
			for _, m := range v.Manifests {
				rank[m.Digest] = -2
			}
		}
	}
	for d := range c.installers() {
		rank[d] = -1
	}
	blobs := slices.DeleteFunc(c.Blobs(), func(b Blob) bool { return b.Digest == ocispec.DescriptorEmptyJSON.Digest })
	slices.SortStableFunc(blobs, func(a, b Blob) int { return rank[a.Digest] - rank[b.Digest] })
	return blobs
}

// installers maps the installers' blobs to their names at the top of the tar.
func (c *Contents) installers() map[digest.Digest]string {
	names := map[digest.Digest]string{}
	for _, f := range c.Files {
		if f.Name == catalog.Installer {
			name := f.Name
			if f.Platform != c.Platforms[0] {
				name += "-" + path.Base(f.Platform)
			}
			names[f.Entries[0].Stored.Digest] = name
		}
	}
	return names
}
