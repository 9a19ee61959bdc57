package bundler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

const maxIndexDepth = 4

// manifest reads an index or an image manifest, in OCI's or Docker's form.
type manifest struct {
	SchemaVersion int                  `json:"schemaVersion"`
	MediaType     string               `json:"mediaType"`
	Manifests     []ocispec.Descriptor `json:"manifests"`
	Config        ocispec.Descriptor   `json:"config"`
	Layers        []ocispec.Descriptor `json:"layers"`

	blob archive.Blob
}

// unfitError says that a reference exists, but is no image for the bundle's platforms.
type unfitError struct{ error }

func unfitf(format string, args ...any) error { return unfitError{fmt.Errorf(format, args...)} }

// describeImage reads a pinned image's manifests for every platform of the spec.
func (p *project) describeImage(ctx context.Context, want wantedImage) (archive.Image, error) {
	image := archive.Image{Repository: want.Repository, Tag: want.Tag, Component: want.component, Roles: want.roles}
	root, err := p.manifest(ctx, want.Repository, want.Digest)
	if err != nil {
		return image, fmt.Errorf("image %s: %w", want.Name(), err)
	}
	image.Root, image.MediaType = root.blob, root.MediaType
	for _, platform := range p.spec.Platforms {
		variant, err := p.variant(ctx, want.Repository, root, platform)
		if err != nil {
			return image, fmt.Errorf("image %s: %w", want.Name(), err)
		}
		image.Variants = append(image.Variants, variant)
	}
	if p.spec.WholeImages {
		if image.Rest, err = p.rest(ctx, image, root); err != nil {
			return image, fmt.Errorf("image %s: %w", want.Name(), err)
		}
	}
	return image, nil
}

func (p *project) manifest(ctx context.Context, repository string, d digest.Digest) (*manifest, error) {
	if !blob.Valid(d) {
		return nil, fmt.Errorf("it names a manifest by %q, which is not a SHA-256 digest", d)
	}
	r, err := p.cache.Through(ctx, d, blob.UnknownSize, func() (io.ReadCloser, error) {
		data, err := p.client.Manifest(ctx, repository, d.String())
		return io.NopCloser(bytes.NewReader(data)), err
	})
	if err != nil {
		return nil, err
	}
	data, err := fetch.ReadAll(r, fetch.MaxManifest)
	if err != nil {
		return nil, err
	}
	return parseManifest(data)
}

func parseManifest(data []byte) (*manifest, error) {
	m := &manifest{blob: archive.Blob{Digest: digest.FromBytes(data), Size: int64(len(data))}}
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("the registry sent something other than a manifest: %w", err)
	}
	if m.SchemaVersion == 1 {
		return nil, errors.New("it has a Docker schema 1 manifest, which containerd cannot run; pull and push it with a current tool")
	}
	if m.Manifests != nil {
		m.MediaType = cmp.Or(m.MediaType, ocispec.MediaTypeImageIndex)
	}
	m.MediaType = cmp.Or(m.MediaType, ocispec.MediaTypeImageManifest)
	return m, nil
}

func (p *project) variant(ctx context.Context, repository string, m *manifest, platform string) (archive.Variant, error) {
	v := archive.Variant{Platform: platform, Manifests: []archive.Blob{m.blob}, Layers: []archive.Blob{}}
	labelled := false
	for types.MediaType(m.MediaType).IsIndex() {
		entry, err := choose(m.Manifests, platform)
		if err != nil {
			return v, err
		}
		if m, err = p.manifest(ctx, repository, entry.Digest); err != nil {
			return v, err
		}
		if v.Manifests = append(v.Manifests, m.blob); len(v.Manifests) > maxIndexDepth+1 {
			return v, fmt.Errorf("its indexes nest past the limit of %d", maxIndexDepth)
		}
		labelled = entry.Platform != nil
	}
	if !types.MediaType(m.Config.MediaType).IsConfig() {
		return v, unfitf("it is not a container image: its config has the type %q", m.Config.MediaType)
	}
	for _, d := range append(m.Layers, m.Config) {
		if !types.MediaType(d.MediaType).IsDistributable() {
			return v, fmt.Errorf("layer %s is a foreign layer, kept outside the registry; push the image with such layers included", d.Digest)
		}
		if !blob.Valid(d.Digest) {
			return v, fmt.Errorf("it names a blob by %q, which is not a SHA-256 digest", d.Digest)
		}
		v.Layers = append(v.Layers, archive.Blob{Digest: d.Digest, Size: d.Size})
	}
	v.Layers, v.Config = v.Layers[:len(m.Layers)], v.Layers[len(m.Layers)]
	config, err := p.config(ctx, repository, v.Config)
	if err != nil {
		return v, err
	}
	if has := config.OS + "/" + config.Architecture; !labelled && has != platform {
		return v, unfitf("it has no %s, only: %s", platform, has)
	}
	layers, err := pairLayers(m.Layers, config.RootFS.DiffIDs)
	p.layers.add(layers)
	return v, err
}

// choose picks the entry that containerd would: the platform's plain variant,
// or else one with no platform. Attestations are unknown/unknown and never match.
func choose(entries []ocispec.Descriptor, platform string) (ocispec.Descriptor, error) {
	var has []string
	for _, e := range entries {
		if e.Platform == nil {
			continue
		}
		name := e.Platform.OS + "/" + e.Platform.Architecture
		if variant := e.Platform.Variant; !slices.Contains([]string{"linux/amd64/v1", "linux/arm64/v8"}, name+"/"+variant) && variant != "" {
			name += "/" + variant
		}
		if name == platform {
			return e, nil
		}
		if e.Platform.OS != "unknown" {
			has = append(has, name)
		}
	}
	if i := slices.IndexFunc(entries, func(e ocispec.Descriptor) bool { return e.Platform == nil }); i >= 0 {
		return entries[i], nil
	}
	return ocispec.Descriptor{}, unfitf("it has no %s, only: %s", platform, strings.Join(has, ", "))
}

// imageConfig leaves out the fields that we do not check, so that an odd one does no harm.
type imageConfig struct {
	ocispec.Platform
	RootFS ocispec.RootFS `json:"rootfs"`
}

func (p *project) config(ctx context.Context, repository string, b archive.Blob) (config imageConfig, _ error) {
	r, err := p.imageBlob(ctx, repository, b)
	if err != nil {
		return config, err
	}
	data, err := fetch.ReadAll(r, fetch.MaxManifest)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return config, fmt.Errorf("read its config: %w", err)
	}
	return config, nil
}

// imageBlob streams a config or a layer. It refuses a layer that a node could not unpack.
func (p *project) imageBlob(ctx context.Context, repository string, b archive.Blob) (io.ReadCloser, error) {
	r, err := p.cache.Through(ctx, b.Digest, b.Size, func() (io.ReadCloser, error) {
		return p.client.Blob(ctx, repository, b.Digest)
	})
	if err != nil {
		return nil, err
	}
	return checkLayer(ctx, r, p.layers.about(b.Digest))
}
