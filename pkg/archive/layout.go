package archive

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/ocitar"
)

// head lists the blobs at the start of the tar, which describe the rest.
func (b *Bundle) head() []Blob {
	blobs := append([]Blob{blobOf(b.root), emptyBlob()}, b.layers()[:2]...)
	if b.Signed() {
		blobs = append(blobs, blobOf(b.signature.manifest))
	}
	return blobs
}

// stored lists the archive's blobs in their order in the tar.
func (b *Bundle) stored() []Blob {
	return append(b.head(), slices.DeleteFunc(b.layers()[2:], func(blob Blob) bool { return b.absent[blob] })...)
}

// topIndex lists the root and its signature.
func (b *Bundle) topIndex() ocispec.Index {
	index := newIndex(named(blobOf(b.root), ocispec.MediaTypeImageManifest, b.manifest.ArtifactType, "kubeferry/bundle"))
	if b.Signed() {
		index.Manifests = append(index.Manifests, named(blobOf(b.signature.manifest), ocispec.MediaTypeImageManifest, typeSignature, "kubeferry/signature"))
	}
	return index
}

func newIndex(manifests ...ocispec.Descriptor) ocispec.Index {
	return ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: manifests}
}

func named(blob Blob, mediaType, artifactType, name string) ocispec.Descriptor {
	d := blob.as(mediaType)
	d.ArtifactType, d.Annotations = artifactType, map[string]string{ocispec.AnnotationRefName: name}
	return d
}

func (b *Bundle) index() []byte {
	index := b.topIndex()
	add := func(blob Blob, mediaType, artifactType, name string) {
		if b.Carries(blob) {
			index.Manifests = append(index.Manifests, named(blob, mediaType, artifactType, name))
		}
	}
	for _, i := range b.Contents.Images {
		add(i.Root, i.MediaType, "", i.Name())
	}
	for _, f := range b.Contents.Files {
		add(f.Manifest, ocispec.MediaTypeImageManifest, typeFile, "kubeferry/file/"+f.Name+":"+path.Base(f.Platform))
	}
	for _, a := range b.Contents.Addons {
		add(a.Manifest, ocispec.MediaTypeImageManifest, typeAddon, "kubeferry/addon/"+a.Name)
	}
	if len(b.absent) > 0 {
		index.Annotations = map[string]string{annotationPartial: b.presence()}
	}
	return encode(index)
}

func (b *Bundle) layout() *ocitar.Layout {
	installers := b.Contents.installers()
	var blobs []ocitar.Blob
	for _, blob := range b.stored() {
		blobs = append(blobs, ocitar.Blob{Digest: blob.Digest, Size: blob.Size, Program: installers[blob.Digest]})
	}
	return ocitar.Plan(b.index(), blobs)
}

func (b *Bundle) openFrame(ctx context.Context, blob ocitar.Blob) (io.ReadCloser, error) {
	return b.Open(ctx, Blob{blob.Digest, blob.Size})
}

// Size returns the length of the bundle's archive.
func (b *Bundle) Size() int64 { return b.layout().Size }
