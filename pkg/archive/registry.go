package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// detached is NAME.sha256 and its signature. In a registry they are
// annotations of the bundle's index.
type detached struct {
	Sums      []byte `json:"io.kubeferry.checksums,omitempty"`
	Signature []byte `json:"io.kubeferry.checksums.signature,omitempty"`
}

// pushed is the index that a bundle's tag names: the root, then any signature.
// One index needs no referrers API, and registries copy and keep it as a whole.
type pushed struct {
	ocispec.Index
	Annotations detached `json:"annotations,omitzero"`
}

func parseReference(text string) (imageref.Ref, error) {
	return imageref.Parse(strings.TrimPrefix(text, "oci://"))
}

func openRegistry(ctx context.Context, client *fetch.Client, source string) (*Bundle, error) {
	ref, err := parseReference(source)
	if err != nil {
		return nil, err
	}
	data, err := client.Manifest(ctx, ref.Repository, ref.Version())
	if err != nil {
		return nil, err
	}
	var index pushed
	if json.Unmarshal(data, &index) != nil || len(index.Manifests) == 0 || len(index.Manifests) > 2 {
		return nil, errors.New("it is not a kubeferry bundle, as `bundle push` stores one")
	}
	manifests := make([][]byte, len(index.Manifests))
	for i, d := range index.Manifests {
		if !blob.Valid(d.Digest) {
			return nil, errors.New("its index is malformed")
		}
		if manifests[i], err = client.Manifest(ctx, ref.Repository, d.Digest.String()); err != nil {
			return nil, err
		}
	}
	b, err := Load(ctx, manifests[0], func(ctx context.Context, b Blob) (io.ReadCloser, error) {
		r, err := client.Blob(ctx, ref.Repository, b.Digest)
		if err != nil {
			return nil, fmt.Errorf("read it from the registry: %w", err)
		}
		return blob.Verify(r, b.Digest, b.Size), nil
	})
	if err != nil {
		return nil, err
	}
	b.detached = func(context.Context) detached { return index.Annotations }
	if len(manifests) == 2 {
		err = b.attach(manifests[1])
	}
	return b, err
}
