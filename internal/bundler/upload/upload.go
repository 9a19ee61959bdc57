// Package upload writes blobs and manifests to a registry, byte for byte.
package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/fetch"
)

// Repository is a place to upload to. It is safe for concurrent use.
type Repository struct {
	client *fetch.Client
	name   name.Repository
	pusher *remote.Pusher
}

// Open logs in to a repository with Docker's credentials.
func Open(ctx context.Context, client *fetch.Client, repository string) (*Repository, error) {
	located, base, err := client.Locate(repository)
	if err != nil {
		return nil, err
	}
	authorized, err := client.Authorize(ctx, located, base, transport.PushScope)
	if err != nil {
		return nil, err
	}

	pusher, err := remote.NewPusher(remote.WithTransport(authorized))
	return &Repository{client, located, pusher}, err
}

type layer struct {
	digest digest.Digest
	size   int64
	open   func() (io.ReadCloser, error)
}

func (l layer) Digest() (v1.Hash, error)            { return v1.NewHash(l.digest.String()) }
func (l layer) Size() (int64, error)                { return l.size, nil }
func (l layer) Compressed() (io.ReadCloser, error)  { return l.open() }
func (l layer) MediaType() (types.MediaType, error) { return types.OCILayer, nil }

// Blob uploads a blob, unless the repository has it.
func (r *Repository) Blob(ctx context.Context, d digest.Digest, size int64, open func() (io.ReadCloser, error)) error {
	l, err := partial.CompressedToLayer(layer{d, size, open})
	if err == nil {
		err = r.pusher.Upload(ctx, r.name, l)
	}
	return r.client.Explain(r.name.RegistryStr(), err)
}

type manifest struct {
	mediaType string
	data      []byte
}

func (m manifest) RawManifest() ([]byte, error)        { return m.data, nil }
func (m manifest) MediaType() (types.MediaType, error) { return types.MediaType(m.mediaType), nil }

// Manifest stores a manifest under a tag or, if that is empty, its digest alone.
func (r *Repository) Manifest(ctx context.Context, tag, mediaType string, data []byte) error {
	var ref name.Reference = r.name.Digest(digest.FromBytes(data).String())
	if tag != "" {
		ref = r.name.Tag(tag)
	}
	if err := r.pusher.Put(ctx, ref, manifest{mediaType, data}); err != nil {
		return fmt.Errorf("store a manifest: %w", r.client.Explain(r.name.RegistryStr(), err))
	}
	return nil
}

// Incomplete reports whether a registry refused a manifest for naming something that it lacks.
func Incomplete(err error) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && slices.ContainsFunc(refusal.Errors, func(d transport.Diagnostic) bool {
		return strings.HasSuffix(string(d.Code), "_UNKNOWN") || d.Code == transport.ManifestInvalidErrorCode
	})
}
