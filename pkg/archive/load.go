package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Load reads a bundle, given its root manifest, from any store of blobs.
func Load(ctx context.Context, root []byte, open Opener) (*Bundle, error) {
	b := &Bundle{root: root, inline: map[digest.Digest][]byte{}, open: open}
	err := json.Unmarshal(root, &b.manifest)
	switch kind := b.manifest.ArtifactType; {
	case err != nil || !strings.HasPrefix(kind, typeBundleAny):
		return nil, errors.New("it is not a kubeferry bundle")
	case kind != typeBundle && kind != typeBundleV2 && kind != typeBundleV3:
		return nil, fmt.Errorf("its format %s needs a newer kubeferry; this one reads up to %s", kind, typeBundleV3)
	case len(b.manifest.Layers) < 2 || slices.ContainsFunc(b.manifest.Layers, func(d ocispec.Descriptor) bool { return !Blob{d.Digest, d.Size}.valid() }):
		return nil, errors.New("its root manifest is malformed")
	}
	b.setRoot(root, b.manifest)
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
