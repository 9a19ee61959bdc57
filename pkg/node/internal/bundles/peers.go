package bundles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// ErrUnavailable says that no other node could supply something just now.
var ErrUnavailable = errors.New("no other node could supply it")

// Peers are the cluster's other nodes.
type Peers interface {
	// Fetch gives keep a blob from one node after another, until one's bytes were right.
	Fetch(ctx context.Context, b archive.Blob, keep func(io.Reader) error) error
	// Open streams a blob from the first node that has it, and fails before io.EOF unless its bytes are right.
	Open(ctx context.Context, b archive.Blob) (io.ReadCloser, error)
	Has(ctx context.Context, b archive.Blob) bool
	// Signatures returns the control planes' signature manifests of a bundle.
	Signatures(ctx context.Context, root digest.Digest) ([][]byte, error)
}

// alone stands in for the peers of a host that has no kit.
type alone struct{}

func (alone) Fetch(context.Context, archive.Blob, func(io.Reader) error) error { return ErrUnavailable }

func (alone) Open(context.Context, archive.Blob) (io.ReadCloser, error) { return nil, ErrUnavailable }

func (alone) Has(context.Context, archive.Blob) bool { return false }

func (alone) Signatures(context.Context, digest.Digest) ([][]byte, error) { return nil, ErrUnavailable }

// openAnywhere keeps nothing, so a dry run can use it.
func (s *Set) openAnywhere(ctx context.Context, b archive.Blob) (io.ReadCloser, error) {
	if s.Store.Has(b.Digest, b.Size) && s.Store.Intact(ctx, b.Digest) {
		return s.openStored(ctx, b)
	}
	return s.Peers.Open(ctx, b)
}

func (s *Set) readRoot(ctx context.Context, root digest.Digest) (data []byte, err error) {
	if data, err = s.Store.ReadFile(root); err == nil {
		return data, nil
	}
	err = s.Peers.Fetch(ctx, archive.Blob{Digest: root, Size: blob.UnknownSize}, func(r io.Reader) (err error) {
		data, err = fetch.ReadAll(io.NopCloser(r), fetch.MaxManifest)
		return err
	})
	return data, err
}

// Describe reads a bundle that the cluster has. With any keys, one of them must have signed it.
func (s *Set) Describe(ctx context.Context, root digest.Digest, keys []string) (*archive.Bundle, error) {
	b, err := s.describe(ctx, root)
	if err != nil {
		return nil, err
	}
	return b, s.trySignatures(ctx, root, func(signature []byte) error {
		if err := b.SetSignature(signature); err != nil || len(keys) == 0 {
			return err
		}
		if err := b.CheckSignature(keys...); err != nil {
			return fmt.Errorf("trust.keys refuses the cluster's bundle: %w", err)
		}
		return nil
	})
}

func (s *Set) describe(ctx context.Context, root digest.Digest) (*archive.Bundle, error) {
	data, err := s.readRoot(ctx, root)
	if err != nil {
		return nil, fmt.Errorf("read bundle %.19s: %w", root, err)
	}
	return archive.Load(ctx, data, s.openAnywhere)
}

// trySignatures offers the node's own copy, then each control plane's, and last none at all.
func (s *Set) trySignatures(ctx context.Context, root digest.Digest, accept func([]byte) error) error {
	own := s.Store.Signature(root)
	if own != nil && accept(own) == nil {
		return nil
	}
	signatures, silence := s.Peers.Signatures(ctx, root)
	var refusal error
	for _, signature := range slices.Concat(signatures, [][]byte{own, nil}) {
		err := accept(signature)
		if err == nil {
			return nil
		}
		if refusal == nil {
			refusal = err
		}
	}
	if silence != nil {
		return silence
	}
	return refusal
}

// Borrow loads a bundle that the cluster has, for the node to stage from its peers.
func (s *Set) Borrow(ctx context.Context, root digest.Digest, keys []string) (*archive.Bundle, error) {
	b, err := s.Describe(ctx, root, keys)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(b.Contents); err != nil {
		return nil, err
	}
	s.borrowed[root] = true
	return b, s.addFrom(ctx, b)
}

// Recall loads a bundle that the node has accepted before, and whose description it has lost.
func (s *Set) Recall(ctx context.Context, root digest.Digest) error {
	b, err := s.describe(ctx, root)
	if err != nil {
		return err
	}
	return s.addFrom(ctx, b)
}

// Installer keeps the nodeinstall of a bundle that the cluster has, which may be of a later format.
func (s *Set) Installer(ctx context.Context, root digest.Digest, keys []string) (program archive.Blob, err error) {
	data, err := s.readRoot(ctx, root)
	if err != nil {
		return program, fmt.Errorf("read bundle %.19s: %w", root, err)
	}
	err = s.trySignatures(ctx, root, func(signature []byte) (err error) {
		program, err = archive.FindInstaller(ctx, data, signature, s.openAnywhere, Platform, keys...)
		return err
	})
	if err != nil {
		return program, err
	}
	return program, s.Fetch(ctx, program, io.Discard)
}

// Fetch has the store hold a blob, from the source or else from the peers. The bytes are also written to meter.
func (s *Set) Fetch(ctx context.Context, b archive.Blob, meter io.Writer) error {
	done, err := s.Store.Expect(ctx, b.Digest)
	if err != nil {
		return err
	}
	defer done()
	if s.Store.Has(b.Digest, b.Size) && s.Store.Intact(ctx, b.Digest) { // Another process was quicker.
		return nil
	}
	keep := func(r io.Reader) error { return s.Store.Put(ctx, b.Digest, io.TeeReader(r, meter)) }
	if !s.carried(b) {
		return s.Peers.Fetch(ctx, b, keep)
	}
	r, err := s.Source.Open(ctx, b)
	if err != nil {
		return err
	}
	defer r.Close()
	return keep(r)
}

// carried reports whether the source has a blob, and came from outside the cluster.
func (s *Set) carried(b archive.Blob) bool {
	return s.Source != nil && s.Source.Carries(b) && !s.borrowed[s.Source.Digest()]
}

func (s *Set) obtainable(ctx context.Context, b archive.Blob) bool {
	return s.carried(b) || s.Peers.Has(ctx, b)
}
