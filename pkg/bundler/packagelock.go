package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/bundler/resolve"
	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/packagefile"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// packageFinder answers for what a lock does not pin.
type packageFinder interface {
	resolve(ctx context.Context, r resolve.Request) ([]lock.Package, error)
	identify(ctx context.Context, os, source string) (lock.Package, error)
}

// pinPackages returns a set for each platform of one item of the spec's packages.
func (p *project) pinPackages(
	ctx context.Context, want spec.Packages, kept *lock.Lock, finder packageFinder,
) ([]lock.PackageSet, error) {
	files, err := p.pinPackageFiles(ctx, want, kept, finder)
	if err != nil {
		return nil, err
	}
	format, _ := distro.FormatOf(want.OS) // The spec has checked it.
	var sets []lock.PackageSet
	for _, platform := range p.spec.Platforms {
		request := p.packageRequest(want, platform)
		set := lock.PackageSet{OS: want.OS, Platform: platform, Names: want.Names}
		for _, r := range request.Repositories {
			words := slices.Concat([]string{r.URL}, r.Suites, r.Components)
			set.Repositories = append(set.Repositories, strings.Join(words, " "))
		}
		set.Files = slices.DeleteFunc(slices.Clone(files), func(f lock.Package) bool {
			return !format.Runs(f.Architecture, platform)
		})
		set.Resolved = kept.Resolved(set)
		if len(want.Names) > 0 && set.Resolved == nil {
			if set.Resolved, err = finder.resolve(ctx, request); err != nil {
				return nil, fmt.Errorf("packages for %s on %s: %w", want.OS, platform, err)
			}
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func (p *project) pinPackageFiles(
	ctx context.Context, want spec.Packages, kept *lock.Lock, finder packageFinder,
) (files []lock.Package, err error) {
	format, _ := distro.FormatOf(want.OS) // The spec has checked it.
	for _, source := range want.Files {
		file, pinned := kept.PackageFile(want.OS, source)
		if !pinned {
			if file, err = finder.identify(ctx, want.OS, source); err != nil {
				return nil, fmt.Errorf("package %s: %w", source, err)
			}
		}
		runs := func(platform string) bool { return format.Runs(file.Architecture, platform) }
		if !slices.ContainsFunc(p.spec.Platforms, runs) {
			return nil, fmt.Errorf("package %s is for %s, and the bundle is for %s",
				source, file.Architecture, strings.Join(p.spec.Platforms, " and "))
		}
		files = append(files, file)
	}
	return files, nil
}

func (p *project) packageRequest(want spec.Packages, platform string) resolve.Request {
	request := resolve.Request{OS: want.OS, Platform: platform, Names: want.Names}
	if len(want.Names) == 0 {
		return request
	}
	request.Repositories = resolve.Known(want.OS, platform)
	for _, r := range want.Repositories {
		request.Repositories = append(request.Repositories, resolve.Repository{
			URL:        strings.ReplaceAll(r.URL, "$basearch", distro.RPM.Architecture(platform)),
			Suites:     r.Suites,
			Components: r.Components,
			Key:        p.local(r.Key),
		})
	}
	return request
}

// upstreamPackages is the finder of `lock`. It leaves every file in the cache, for the build.
type upstreamPackages struct{ *project }

func (p upstreamPackages) resolve(ctx context.Context, r resolve.Request) ([]lock.Package, error) {
	if len(r.Repositories) == 0 {
		return nil, errors.New("kubeferry knows no repository of this OS; " +
			"name one under repositories, or list the packages under files")
	}
	p.ui.Linef("resolving %s for %s on %s", strings.Join(r.Names, ", "), r.OS, r.Platform)
	dir, err := os.MkdirTemp("", "kubeferry-packages-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	downloads, err := resolve.Resolve(ctx, p.client, dir, r)
	if err != nil {
		return nil, err
	}
	var pins []lock.Package
	for _, d := range downloads {
		pin, err := p.identify(ctx, r.OS, d.Path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.URL, err)
		}
		pin.Source = d.URL
		pins = append(pins, pin)
	}
	slices.SortFunc(pins, func(a, b lock.Package) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
	for _, name := range r.Names {
		if !slices.ContainsFunc(pins, func(pin lock.Package) bool { return pin.Name == name }) {
			return nil, fmt.Errorf("%s is a virtual package; name a package that provides it", name)
		}
	}
	return pins, nil
}

func (p upstreamPackages) identify(ctx context.Context, system, source string) (lock.Package, error) {
	content, err := p.openPackage(ctx, source)
	if err != nil {
		return lock.Package{}, err
	}
	defer content.Close()
	sum, _, err := p.cache.Put(func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, content)
		return err
	})
	if err != nil {
		return lock.Package{}, err
	}
	file, cached := p.cache.Get(ctx, sum)
	if !cached {
		return lock.Package{}, errors.New("it left the cache at once; run `bundle lock` again")
	}
	defer file.Close()
	format, _ := distro.FormatOf(system) // The spec has checked it.
	id, err := packagefile.Identify(format, file)
	return lock.Package{
		Name: id.Name, Version: id.Version, Architecture: id.Architecture, Source: source, SHA256: sum.Encoded(),
	}, err
}

func (p *project) openPackage(ctx context.Context, source string) (io.ReadCloser, error) {
	if spec.IsURL(source) {
		return p.client.Get(ctx, source, 0, -1)
	}
	return os.Open(p.local(source))
}

func withoutLocalPackages(sets []lock.PackageSet) []lock.PackageSet {
	sets = slices.Clone(sets)
	for i, set := range sets {
		sets[i].Files = slices.DeleteFunc(slices.Clone(set.Files), func(f lock.Package) bool { return !spec.IsURL(f.Source) })
	}
	return sets
}
