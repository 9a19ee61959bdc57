package bundler

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/bundler/upload"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// PushImages copies a bundle's images to REGISTRY[/PREFIX], each under its
// upstream path and tag, with its upstream bytes. A delta's images need its
// base's to be there.
//
// A registry may refuse an index whose other platforms the bundle does not
// carry. The tag then names what the bundle has, and Pushed.Upstream says so.
func PushImages(ctx context.Context, b *archive.Bundle, prefix string, o PushOptions) ([]Pushed, error) {
	prefix = strings.TrimRight(strings.TrimPrefix(prefix, "oci://"), "/") + "/"
	if err := checkRegistry(prefix); err != nil {
		return nil, err
	}
	images, err := relocate(b.Contents, prefix)
	if err != nil {
		return nil, err
	}
	client, err := newClient(o.Network, false)
	if err != nil {
		return nil, err
	}
	printer := ui.New(o.Progress)
	images = slices.DeleteFunc(images, func(image archive.Image) bool {
		if b.Carries(image.Root) {
			return false
		}
		printer.Linef("skipped %s, which this archive leaves out", image.Name())
		return true
	})
	meter := printer.Meter("pushing", b.Size())
	defer meter.Close()
	pushed := make([]Pushed, len(images))
	return pushed, parallel.Each(ctx, uploaders, images, func(i int, image archive.Image) error {
		repository, err := upload.Open(ctx, client, image.Repository)
		if err == nil {
			pushed[i], err = (&imagePush{b, image, repository, meter}).run(ctx)
		}
		if err != nil {
			return fmt.Errorf("push %s: %w", image.Name(), err)
		}
		return nil
	})
}

// relocate puts a prefix in place of each image's registry.
func relocate(c *archive.Contents, prefix string) ([]archive.Image, error) {
	if len(c.Images) == 0 {
		return nil, fmt.Errorf("bundle %s holds no images", c.Name)
	}
	images, taken := slices.Clone(c.Images), map[string]archive.Image{}
	for i, image := range c.Images {
		_, path, _ := strings.Cut(image.Repository, "/")
		images[i].Repository = prefix + path
		if other, ok := taken[images[i].Name()]; ok && other.Root != image.Root {
			return nil, fmt.Errorf("%s and %s would both become %s; put them in separate bundles", other.Name(), image.Name(), images[i].Name())
		}
		taken[images[i].Name()] = image
	}
	return images, nil
}

type imagePush struct {
	bundle     *archive.Bundle
	image      archive.Image
	repository *upload.Repository
	meter      io.Writer
}

func (p *imagePush) run(ctx context.Context) (Pushed, error) {
	err := p.tree(ctx, p.image.Root, p.image.Tag)
	if !upload.Incomplete(err) || len(p.image.Variants[0].Manifests) == 1 {
		return Pushed{Name: p.image.Name(), Digest: p.image.Root.Digest}, err
	}
	mediaType, data, err := p.reduced(ctx)
	if err != nil {
		return Pushed{}, err
	}
	stored := p.image
	stored.Root.Digest = digest.FromBytes(data)
	return Pushed{stored.Name(), stored.Root.Digest, p.image.Root.Digest}, p.repository.Manifest(ctx, p.image.Tag, mediaType, data)
}

func (p *imagePush) read(ctx context.Context, b archive.Blob) (*manifest, []byte, error) {
	r, err := p.bundle.Open(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	data, err := fetch.ReadAll(r, fetch.MaxManifest)
	if err != nil {
		return nil, nil, err
	}
	m, err := parseManifest(data)
	return m, data, err
}

// tree pushes a manifest after all that the bundle has of what it names.
func (p *imagePush) tree(ctx context.Context, root archive.Blob, tag string) error {
	m, data, err := p.read(ctx, root)
	if err != nil {
		return err
	}
	carried := func(descriptors ...ocispec.Descriptor) (blobs []archive.Blob) {
		for _, d := range descriptors {
			if b := (archive.Blob{Digest: d.Digest, Size: d.Size}); p.bundle.Carries(b) {
				blobs = append(blobs, b)
			}
		}
		return blobs
	}
	for _, child := range carried(m.Manifests...) {
		if err := p.tree(ctx, child, ""); err != nil {
			return err
		}
	}
	if err := pushBlobs(ctx, p.repository, p.bundle, carried(append(m.Layers, m.Config)...), p.meter); err != nil {
		return err
	}
	return p.repository.Manifest(ctx, tag, m.MediaType, data)
}

// reduced returns the one platform's own manifest, or an index of the bundle's platforms.
func (p *imagePush) reduced(ctx context.Context) (mediaType string, data []byte, err error) {
	index := ocispec.Index{MediaType: p.image.MediaType}
	index.SchemaVersion = 2
	for _, v := range p.image.Variants {
		m, data, err := p.read(ctx, v.Manifests[len(v.Manifests)-1])
		if err != nil {
			return "", nil, err
		}
		if len(p.image.Variants) == 1 {
			return m.MediaType, data, nil
		}
		system, arch, _ := strings.Cut(v.Platform, "/")
		index.Manifests = append(index.Manifests, ocispec.Descriptor{
			MediaType: m.MediaType, Digest: m.blob.Digest, Size: m.blob.Size, Platform: &ocispec.Platform{OS: system, Architecture: arch},
		})
	}
	data, err = json.Marshal(index)
	return index.MediaType, data, err
}
