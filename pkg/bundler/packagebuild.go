package bundler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/bundler/resolve"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// lockedPackages is the finder of `build`, which takes nothing that the lock does not pin.
type lockedPackages struct{ lockPath string }

func (l lockedPackages) resolve(context.Context, resolve.Request) ([]lock.Package, error) {
	return nil, fmt.Errorf("%s does not pin them; run `bundle lock`", l.lockPath)
}

func (l lockedPackages) identify(context.Context, string, string) (lock.Package, error) {
	return lock.Package{}, fmt.Errorf("%s does not pin it; run `bundle lock`", l.lockPath)
}

// gatherPackages fetches the lock's packages into the cache.
func (p *project) gatherPackages(ctx context.Context) ([]archive.Package, error) {
	var all []archive.Package
	for _, want := range p.spec.Packages {
		sets, err := p.pinPackages(ctx, want, p.lock, lockedPackages{p.lockPath})
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			for _, pin := range slices.Concat(set.Resolved, set.Files) {
				all = addPackage(all, archive.Package{
					Name: pin.Name, Version: pin.Version, Architecture: pin.Architecture,
					OS: set.OS, Platform: set.Platform, Roles: want.Roles,
					Dependency: !slices.Contains(set.Names, pin.Name) && !slices.Contains(set.Files, pin),
					Source:     pin.Source,
					File:       archive.Blob{Digest: blob.FromHex(pin.SHA256)},
				})
			}
		}
	}
	if len(all) > 0 {
		p.ui.Linef("fetching %d packages", len(all))
	}
	return all, parallel.Each(ctx, fetch.Parallel, all, func(i int, one archive.Package) (err error) {
		if all[i].File.Size, err = p.fetchPackage(ctx, one); err != nil {
			return fmt.Errorf("package %s %s for %s: %w", one.Name, one.Version, one.OS, err)
		}
		return nil
	})
}

// addPackage merges a package that two items of the spec bring in the same way.
func addPackage(all []archive.Package, next archive.Package) []archive.Package {
	i := slices.IndexFunc(all, func(p archive.Package) bool {
		return p.File == next.File && p.OS == next.OS && p.Platform == next.Platform && p.Dependency == next.Dependency
	})
	if i < 0 {
		return append(all, next)
	}
	either := slices.Concat(all[i].Roles, next.Roles)
	all[i].Roles = slices.DeleteFunc(cluster.Roles(), func(r cluster.Role) bool { return !slices.Contains(either, r) })
	return all
}

func (p *project) fetchPackage(ctx context.Context, one archive.Package) (size int64, err error) {
	open := func() (io.ReadCloser, error) { return p.openPackage(ctx, one.Source) }
	if !spec.IsURL(one.Source) { // A local file is always read, so that an edit to it does not go unnoticed.
		if sum, err := blob.SumFile(ctx, p.local(one.Source)); err == nil && sum != one.File.Digest {
			return 0, fmt.Errorf("%s has changed; if that is on purpose, run `bundle lock --update`", one.Source)
		}
	}
	content, err := p.cache.Through(ctx, one.File.Digest, blob.UnknownSize, open)
	if errors.Is(err, fs.ErrNotExist) && spec.IsURL(one.Source) {
		return 0, fmt.Errorf("%w; distributions delete a package that they have replaced, "+
			"so run `bundle lock --update`, or use --mirror with a snapshot that still has it", err)
	}
	if err != nil {
		return 0, err
	}
	defer content.Close()
	size, err = blob.Copy(ctx, io.Discard, content)
	return size, explainMismatch(err)
}
