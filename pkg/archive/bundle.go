// Package archive is the format of a bundle: an OCI image layout in a tar.
// docs/archive-format.md is its specification.
package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Media types. The version in typeBundle is the archive's format version.
const (
	typeBundleAny = "application/vnd.kubeferry.bundle."
	typeBundle    = typeBundleAny + "v1"
	typeContents  = "application/vnd.kubeferry.contents.v1+json"
	typeLock      = "application/vnd.kubeferry.lock.v1+yaml"
	typeFile      = "application/vnd.kubeferry.file.v1"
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
}

// Digest is the bundle's identity: the digest of its root artifact.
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
	if err != nil && err != io.EOF {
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

// Load reads a bundle, given its root manifest, from any store of blobs.
func Load(ctx context.Context, root []byte, open Opener) (*Bundle, error) {
	b := &Bundle{root: root, inline: map[digest.Digest][]byte{}, open: open}
	err := json.Unmarshal(root, &b.manifest)
	switch kind := b.manifest.ArtifactType; {
	case err != nil || !strings.HasPrefix(kind, typeBundleAny):
		return nil, errors.New("it is not a kubeferry bundle")
	case kind != typeBundle:
		return nil, fmt.Errorf("its format %s needs a newer kubeferry; this one reads %s", kind, typeBundle)
	case len(b.manifest.Layers) < 2 || slices.ContainsFunc(b.manifest.Layers, func(d ocispec.Descriptor) bool { return !Blob{d.Digest, d.Size}.valid() }):
		return nil, errors.New("its root manifest is malformed")
	}
	b.keep(root)
	b.keep(ocispec.DescriptorEmptyJSON.Data)
	for i, limit := range []int64{maxDocument, strictyaml.MaxSize} {
		layer := b.manifest.Layers[i]
		r, err := open(ctx, Blob{layer.Digest, layer.Size})
		if err == nil {
			b.inline[layer.Digest], err = fetch.ReadAll(r, limit)
		}
		if err != nil {
			return nil, fmt.Errorf("read the bundle's description: %w", err)
		}
	}
	dec := json.NewDecoder(bytes.NewReader(b.inline[b.manifest.Layers[0].Digest]))
	dec.DisallowUnknownFields() // What we would pass over, we would fail to install.
	b.Contents = &Contents{}
	if err := dec.Decode(b.Contents); err != nil {
		return nil, fmt.Errorf("read its contents, from kubeferry %s: %w", b.Contents.Kubeferry, err)
	}
	return b, b.validate()
}

// Description returns the root manifest and the two documents that Load reads beside it.
func (b *Bundle) Description() (root []byte, documents [][]byte) {
	return b.root, [][]byte{b.inline[b.manifest.Layers[0].Digest], b.Lock()}
}
