package bundler

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/bundler/upload"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

const uploaders = 4

// PushOptions configure Push and PushImages.
type PushOptions struct {
	archive.Network
	// Progress receives lines and bars for people. It may be nil.
	Progress io.Writer
}

// Pushed is something that a registry now has.
type Pushed struct {
	Name   string        `json:"name"`
	Digest digest.Digest `json:"digest"`
	// Upstream is an image's digest in the lock, if that differs from Digest.
	Upstream digest.Digest `json:"upstream,omitempty"`
}

// Push stores a bundle in a registry, from which archive.Open reads it back.
func Push(ctx context.Context, b *archive.Bundle, reference string, o PushOptions) (*Pushed, error) {
	reference = strings.TrimPrefix(reference, "oci://")
	if err := checkRegistry(reference); err != nil {
		return nil, err
	}
	ref, err := imageref.Parse(reference)
	if err != nil {
		return nil, err
	}
	if ref.Digest != "" {
		return nil, fmt.Errorf("%s has a digest; push to a tag", ref)
	}
	export, err := b.Export(ctx)
	if err != nil {
		return nil, err
	}
	client, err := newClient(o.Network, false)
	if err != nil {
		return nil, err
	}
	repository, err := upload.Open(ctx, client, ref.Repository)
	if err != nil {
		return nil, err
	}
	meter := ui.New(o.Progress).Meter("pushing", b.Size())
	defer meter.Close()
	if err := pushBlobs(ctx, repository, b, export.Blobs, meter); err != nil {
		return nil, err
	}
	for _, m := range export.Manifests {
		if err := repository.Manifest(ctx, "", ocispec.MediaTypeImageManifest, m); err != nil {
			return nil, err
		}
	}
	if err := repository.Manifest(ctx, ref.Tag, ocispec.MediaTypeImageIndex, export.Index); err != nil {
		return nil, err
	}
	return &Pushed{Name: "oci://" + ref.Name(), Digest: digest.FromBytes(export.Index)}, nil
}

// checkRegistry keeps a slip of the keyboard from publishing on Docker Hub.
func checkRegistry(reference string) error {
	if host, _, hasPath := strings.Cut(reference, "/"); hasPath && (host == "localhost" || strings.ContainsAny(host, ".:")) {
		return nil
	}
	return fmt.Errorf("%q does not start with a registry, as registry.example.com/bundles does", strings.TrimSuffix(reference, "/"))
}

func pushBlobs(ctx context.Context, repository *upload.Repository, b *archive.Bundle, blobs []archive.Blob, meter io.Writer) error {
	// One refusal, such as for a missing login, holds for every blob.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return parallel.Each(ctx, uploaders, blobs, func(_ int, blob archive.Blob) error {
		err := repository.Blob(ctx, blob.Digest, blob.Size, func() (io.ReadCloser, error) {
			r, err := b.Open(ctx, blob)
			return struct {
				io.Reader
				io.Closer
			}{io.TeeReader(r, meter), r}, err
		})
		if err != nil {
			cancel(fmt.Errorf("upload blob %s: %w", blob.Digest, err))
		}
		return err
	})
}
