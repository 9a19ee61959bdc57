package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// validate checks a description before any of it is used as a name or a size.
func (b *Bundle) validate() error {
	c := b.Contents
	if len(c.Platforms) == 0 || slices.ContainsFunc(c.Platforms, func(p string) bool { return p != "linux/amd64" && p != "linux/arm64" }) {
		return fmt.Errorf("its platforms %q are not supported", c.Platforms)
	}
	if b.Base() != "" && !blob.Valid(b.Base()) {
		return errors.New("the name of its base is malformed")
	}
	for _, a := range c.Artifacts() {
		if !slices.Contains(c.Platforms, a.Platform) && (a.Platform != otherPlatforms || a.Kind != "image") {
			return fmt.Errorf("%s %s is for %q, which the bundle is not", a.Kind, a.Name, a.Platform)
		}
		for _, blob := range a.Blobs {
			if !blob.valid() || !b.listed[blob] && b.Base() == "" {
				return fmt.Errorf("%s %s: blob %q is malformed or not in the bundle", a.Kind, a.Name, blob.Digest)
			}
		}
	}
	for _, i := range c.Images {
		ref, err := imageref.Parse(i.Name())
		if err != nil || ref.Name() != i.Name() || len(i.Variants) == 0 ||
			slices.ContainsFunc(i.Variants, func(v Variant) bool { return len(v.Manifests) == 0 || v.Manifests[0] != i.Root }) {
			return fmt.Errorf("image %q is malformed", i.Name())
		}
	}
	for _, f := range c.Files {
		if err := f.validate(); err != nil {
			return fmt.Errorf("file %s: %w", f.Name, err)
		}
	}
	for _, p := range c.Packages {
		if err := p.validate(); err != nil {
			return err
		}
	}
	return c.validatePaths()
}

func (f File) validate() error {
	if len(f.Entries) == 0 || len(f.Provides) > 0 && len(f.Entries) > 1 {
		return fmt.Errorf("it installs %d files, and provides needs exactly one", len(f.Entries))
	}
	for _, name := range f.Provides {
		if !fs.ValidPath(name) || name == "." || strings.Contains(name, "/") {
			return fmt.Errorf("%q is not the name of a command", name)
		}
	}
	for _, e := range f.Entries {
		if !path.IsAbs(e.Path) || e.Path != path.Clean(e.Path) || e.Path == "/" || e.Mode&^fs.ModePerm != 0 || !e.Content.valid() {
			return fmt.Errorf("entry %q is malformed", e.Path)
		}
	}
	return nil
}

// Links returns the paths of the links that Provides stands for.
func (f File) Links() []string {
	var links []string
	for _, name := range f.Provides {
		if link := "/usr/local/bin/" + name; link != f.Entries[0].Path {
			links = append(links, link)
		}
	}
	return links
}

func (c *Contents) validatePaths() error {
	owners := map[[2]string]string{}
	for _, f := range c.Files {
		paths := f.Links()
		for _, e := range f.Entries {
			paths = append(paths, e.Path)
		}
		for _, p := range paths {
			if other, taken := owners[[2]string{f.Platform, p}]; taken {
				return fmt.Errorf("%s would be installed twice: by %s and by %s", p, other, f.Name)
			}
			owners[[2]string{f.Platform, p}] = f.Name
		}
	}
	return nil
}

// Complete checks that the bundle has every core component for a node with these roles.
func (c *Contents) Complete(platform string, roles ...cluster.Role) error {
	if !slices.Contains(c.Platforms, platform) {
		return fmt.Errorf("bundle %s is for %s, not %s; add it to platforms in bundle.yaml and build again", c.Name, strings.Join(c.Platforms, " and "), platform)
	}
	if c.Kubernetes == "" {
		return fmt.Errorf("bundle %s holds no Kubernetes; add it to a running node with `nodeinstall load`", c.Name)
	}
	release, err := catalog.Release(c.Kubernetes, c.Extras...)
	if err != nil {
		return err
	}
	part := c.For(platform, roles...)
	var errs []error
	for _, component := range release {
		needed := slices.ContainsFunc(roles, func(r cluster.Role) bool { return slices.Contains(component.Roles, string(r)) })
		has := slices.ContainsFunc(part.Images, func(i Image) bool { return i.Component == component.Name })
		if component.Image == "" {
			has = slices.ContainsFunc(part.Files, func(f File) bool { return f.Name == component.Name || slices.Contains(f.Provides, component.Name) })
		}
		if needed && !has {
			errs = append(errs, fmt.Errorf("bundle %s lacks %s for %s", c.Name, component.Name, platform))
		}
	}
	return errors.Join(errs...)
}
