package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// compressors bounds memory: each file in flight holds a zstd window.
const compressors = 4

// pinned returns what the spec wants, with the lock's digests.
func (p *project) pinned(ctx context.Context) (*wanted, error) {
	addons, err := p.renderAddons(ctx, p.lock, true)
	errs := []error{err}
	for i, a := range addons {
		addons[i].pin.Found = p.lock.Addon(a.Name).Found
		if a.Objects.Digest != p.lock.Addon(a.Name).Objects {
			errs = append(errs, fmt.Errorf("%s is stale: the files of add-on %s have changed since; run `bundle lock`", p.lockPath, a.Name))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	w, err := expand(p.spec, p.lock.Versions, addons)
	if err != nil {
		return nil, err
	}
	if err := w.addFound(); err != nil {
		return nil, err
	}
	p.warnOfLackingImages(w)
	for i, image := range w.images {
		w.images[i].Digest = p.lock.Image(image.Name())
		if w.images[i].Digest == "" || image.Digest != "" && image.Digest != w.images[i].Digest {
			errs = append(errs, fmt.Errorf("%s does not pin image %s; run `bundle lock`", p.lockPath, image))
		}
	}
	for i, f := range w.files {
		w.files[i].SHA256 = p.lock.File(f.Name, f.origin, f.platform)
		if w.files[i].SHA256 == "" || f.SHA256 != "" && f.SHA256 != w.files[i].SHA256 {
			errs = append(errs, fmt.Errorf("%s does not pin %s; run `bundle lock`", p.lockPath, f))
		}
	}
	return w, errors.Join(errs...)
}

// gather fetches what must be known before the archive can be laid out:
// the images' manifests, and the files, whose compressed size is not pinned.
func (p *project) gather(ctx context.Context, installers string) (*archive.Contents, error) {
	w, err := p.pinned(ctx)
	if err != nil {
		return nil, err
	}
	c := &archive.Contents{
		Name: p.spec.Name, Kubeferry: version.Number, Kubernetes: p.spec.Kubernetes, Platforms: p.spec.Platforms,
		Images: make([]archive.Image, len(w.images)), Files: make([]archive.File, len(w.files)),
		Extras: p.spec.Extras,
	}
	for _, a := range w.addons {
		c.Addons = append(c.Addons, a.Addon)
	}
	for _, platform := range c.Platforms {
		if c.Kubernetes != "" {
			installer, err := p.packInstaller(ctx, installers, platform)
			if err != nil {
				return nil, err
			}
			c.Files = append(c.Files, installer)
		}
	}
	if len(w.images)+len(w.files) > 0 {
		p.ui.Linef("fetching %d images and %d files", len(w.images), len(w.files))
	}
	c.Packages, err = p.gatherPackages(ctx)
	err = errors.Join(err,
		parallel.Each(ctx, fetch.Parallel, w.images, func(i int, image wantedImage) (err error) {
			c.Images[i], err = p.describeImage(ctx, image)
			return err
		}),
		parallel.Each(ctx, compressors, w.files, func(i int, f wantedFile) (err error) {
			if c.Files[i], err = p.packFile(ctx, f); err != nil {
				return fmt.Errorf("%s: %w", f, err)
			}
			p.ui.Linef("packed %s", f)
			return nil
		}))
	for _, platform := range c.Platforms {
		for _, role := range cluster.Roles() {
			if err == nil && c.Kubernetes != "" {
				err = c.Complete(platform, role)
			}
		}
	}
	return c, cmp.Or(context.Cause(ctx), err)
}

// opener serves layers and configs from their registries, and all else from
// the cache, where gather left it.
func (p *project) opener(c *archive.Contents) archive.Opener {
	repositories := map[digest.Digest]string{}
	for _, image := range c.Images {
		blobs := slices.Clone(image.Rest)
		for _, v := range image.Variants {
			blobs = append(append(blobs, v.Config), v.Layers...)
		}
		for _, b := range blobs {
			repositories[b.Digest] = image.Repository
		}
	}
	return func(ctx context.Context, b archive.Blob) (io.ReadCloser, error) {
		if repository, ok := repositories[b.Digest]; ok {
			return p.imageBlob(ctx, repository, b)
		}
		if f, ok := p.cache.Get(ctx, b.Digest); ok {
			return f, nil
		}
		return nil, fmt.Errorf("blob %s left the cache during the build; build again", b.Digest)
	}
}
