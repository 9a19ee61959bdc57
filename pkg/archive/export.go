package archive

import (
	"context"
	"slices"
)

// Export is a bundle in the form that a registry stores and Open reads back.
type Export struct {
	// Blobs come first. Bundle.Open streams them.
	Blobs []Blob
	// Manifests are OCI image manifests: the root, then any signature.
	Manifests [][]byte
	// Index is the OCI index to tag.
	Index []byte
}

// Export returns the bundle's form for a registry. It refuses a partial archive.
func (b *Bundle) Export(ctx context.Context) (*Export, error) {
	if err := b.checkWhole(); err != nil {
		return nil, err
	}
	e := &Export{Blobs: slices.Concat([]Blob{emptyBlob()}, b.layers()), Manifests: [][]byte{b.root}}
	if b.Signed() {
		e.Manifests = append(e.Manifests, b.signature.manifest)
	}
	index := pushed{Index: b.topIndex()}
	if b.detached != nil {
		index.Annotations = b.detached(ctx)
	}
	e.Index = encode(index)
	return e, nil
}
