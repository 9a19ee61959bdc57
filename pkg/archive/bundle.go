// Package archive is the format of a bundle: an OCI image layout in a tar.
// docs/archive-format.md is its specification.
package archive

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// Media types. The version in typeBundle is the archive's format version.
const (
	typeBundleAny = "application/vnd.kubeferry.bundle."
	typeBundle    = typeBundleAny + "v1"
	// typeBundleV2 adds packages and Helm add-ons. Only a bundle that has any is
	// of it, so the rest still open in release 0.1.
	typeBundleV2 = typeBundleAny + "v2"
	// typeBundleV3 adds extras, in the same way.
	typeBundleV3  = typeBundleAny + "v3"
	typeContents  = "application/vnd.kubeferry.contents.v1+json"
	typeLock      = "application/vnd.kubeferry.lock.v1+yaml"
	typeFile      = "application/vnd.kubeferry.file.v1"
	typeAddon     = "application/vnd.kubeferry.addon.v1"
	typeSignature = "application/vnd.kubeferry.signature.v1"
	typeJSON      = "application/json"
	typeBytes     = "application/octet-stream"
	typeZstd      = "application/zstd"

	maxDocument = 16 << 20
	maxBlob     = 1 << 40
)

// Opener streams a blob, and fails before io.EOF unless its bytes are right.
type Opener func(ctx context.Context, b Blob) (io.ReadCloser, error)

// Bundle is an open bundle. Its description is in memory and verified; blobs
// are read on demand. It is safe for concurrent reading.
type Bundle struct {
	Contents *Contents

	root     []byte
	manifest ocispec.Manifest
	inline   map[digest.Digest][]byte
	open     Opener
	listed   map[Blob]bool // what the root names
	absent   map[Blob]bool // what a partial archive lacks of that

	signature *signature
	key       *ecdsa.PrivateKey
	detached  func(context.Context) detached // nil for a bundle that was not opened
	source    *volume.Volume                 // nil unless it was opened from files on disk
}

func (b *Bundle) setRoot(root []byte, manifest ocispec.Manifest) {
	b.root, b.manifest = root, manifest
	b.listed = setOf(append(b.layers(), b.keep(root), b.keep(ocispec.DescriptorEmptyJSON.Data)))
}

func (b *Bundle) layers() []Blob {
	blobs := make([]Blob, len(b.manifest.Layers))
	for i, layer := range b.manifest.Layers {
		blobs[i] = Blob{layer.Digest, layer.Size}
	}
	return blobs
}

func emptyBlob() Blob { return blobOf(ocispec.DescriptorEmptyJSON.Data) }

// Digest is the digest of the bundle's root artifact, which a signature covers.
func (b *Bundle) Digest() digest.Digest { return digest.FromBytes(b.root) }

// Lock returns the lock that the bundle was built from.
func (b *Bundle) Lock() []byte { return b.inline[b.manifest.Layers[1].Digest] }

// Open streams a blob. It reports io.EOF only if the bytes were right, and its
// errors name the artifacts that the blob belongs to.
func (b *Bundle) Open(ctx context.Context, blob Blob) (io.ReadCloser, error) {
	if data, ok := b.inline[blob.Digest]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	name := func(err error) error { return fmt.Errorf("%s: %w", b.owners(blob.Digest), err) }
	r, err := b.open(ctx, blob)
	if err != nil {
		return nil, name(err)
	}
	return &explained{r, name}, nil
}

type explained struct {
	io.ReadCloser
	explain func(error) error
}

func (e *explained) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = e.explain(err)
	}
	return n, err
}

func (b *Bundle) owners(d digest.Digest) string {
	var names []string
	for _, a := range b.Contents.Artifacts() {
		if slices.ContainsFunc(a.Blobs, func(b Blob) bool { return b.Digest == d }) {
			names = append(names, a.Kind+" "+a.Name)
		}
	}
	if len(names) == 0 {
		return "the bundle's description"
	}
	return strings.Join(slices.Compact(names), ", ")
}

func blobOf(data []byte) Blob { return Blob{digest.FromBytes(data), int64(len(data))} }

func (b Blob) as(mediaType string) ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: mediaType, Digest: b.Digest, Size: b.Size}
}

func (b Blob) valid() bool { return blob.Valid(b.Digest) && b.Size >= 0 && b.Size <= maxBlob }

func (b *Bundle) keep(data []byte) Blob {
	blob := blobOf(data)
	b.inline[blob.Digest] = data
	return blob
}
