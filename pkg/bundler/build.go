package bundler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// compressors bounds memory: each file in flight holds a zstd window.
const compressors = 4

// BuildOptions configure Build.
type BuildOptions struct {
	Options
	Output string
	// Installers is the folder of nodeinstall-linux-ARCH. By default it is
	// that of the running program, or ../lib/kubeferry from there.
	Installers string
}

// Written describes an archive that was written.
type Written struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
	Files  []string      `json:"files"`
}

// Build writes the archive that the lock describes, fetching by digest only.
// It leaves a whole archive or none, and its error names every failed artifact.
func Build(ctx context.Context, o BuildOptions) (*Written, error) {
	p, err := openProject(o.Options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.checkFresh(), p.checkOutput(o.Output)); err != nil {
		return nil, err
	}
	contents, err := p.gather(ctx, o.Installers)
	if err != nil {
		return nil, err
	}
	lockText, err := p.lock.Marshal() // Not the file's bytes, which a checkout may have given CRLF.
	if err != nil {
		return nil, err
	}
	b, err := archive.New(*contents, lockText, p.opener(contents))
	if err != nil {
		return nil, err
	}
	return write(ctx, b, o.Output, archive.WriteOptions{Progress: o.Progress})
}

func write(ctx context.Context, b *archive.Bundle, name string, o archive.WriteOptions) (*Written, error) {
	files, err := b.Write(ctx, name, o)
	if err != nil {
		return nil, err
	}
	return &Written{Digest: b.Digest(), Size: b.Size(), Files: files}, nil
}

// checkOutput finds a bad destination before the downloads, not after.
func (p *project) checkOutput(output string) error {
	if _, err := os.Stat(filepath.Dir(output)); err != nil {
		return fmt.Errorf("write %s: %w", output, err)
	}
	inputs := []string{p.specPath, p.lockPath}
	for _, f := range p.spec.Files {
		inputs = append(inputs, p.local(f.Path))
	}
	existing, _ := os.Stat(output)
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && !info.IsDir() && os.SameFile(existing, info) {
			return fmt.Errorf("%s is an input of this build; choose another name for the archive", output)
		}
	}
	return nil
}

// pinned returns what the spec wants, with the lock's digests.
func (p *project) pinned() (*wanted, error) {
	w, err := expand(p.spec, p.lock.Versions)
	if err != nil {
		return nil, err
	}
	var errs []error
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
	w, err := p.pinned()
	if err != nil {
		return nil, err
	}
	c := &archive.Contents{
		Name: p.spec.Name, Kubeferry: version.Number, Kubernetes: p.spec.Kubernetes, Platforms: p.spec.Platforms,
		Images: make([]archive.Image, len(w.images)), Files: make([]archive.File, len(w.files)),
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
	p.ui.Linef("fetching %d images and %d files", len(w.images), len(w.files))
	err = errors.Join(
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
	return c, err
}

// opener serves layers and configs from their registries, and all else from
// the cache, where gather left it.
func (p *project) opener(c *archive.Contents) archive.Opener {
	repositories := map[digest.Digest]string{}
	for _, image := range c.Images {
		for _, v := range image.Variants {
			repositories[v.Config.Digest] = image.Repository
			for _, layer := range v.Layers {
				repositories[layer.Digest] = image.Repository
			}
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
