// Package packages installs a bundle's debs or rpms with the host's own package manager.
// It never downgrades or removes a package, and it does not change the host's repositories.
package packages

import (
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/packagefile"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// manager is apt or dnf.
type manager interface {
	// list returns the packages that are fully installed.
	list(ctx context.Context) ([]packagefile.Identity, error)
	// try finds whatever would stop install, and changes nothing.
	try(ctx context.Context, r repository) error
	install(ctx context.Context, r repository) error
}

// offer is a package of one of the node's bundles.
type offer struct {
	archive.Package
	bundle digest.Digest
}

// work is what some bundles have that is newer than what the host has.
type work struct {
	s       *session.Session
	format  distro.Format
	manager manager
	offers  []offer
}

func findWork(ctx context.Context, s *session.Session, roots ...digest.Digest) (work, error) {
	w := work{s: s}
	for _, root := range roots {
		for _, p := range s.Bundles.Share(root).Packages {
			w.offers = append(w.offers, offer{p, root})
		}
	}
	if len(w.offers) == 0 {
		return w, nil
	}
	w.format, _ = distro.FormatOf(w.offers[0].OS) // The bundle has checked it.
	w.manager = apt{s.Host, s.Run.Timeout}
	if w.format == distro.RPM {
		w.manager = dnf{s.Host}
	}
	installed, err := w.manager.list(ctx)
	if err != nil {
		return w, fmt.Errorf("list the host's packages: %w", err)
	}
	// What is not offered cannot be downgraded to.
	w.offers = slices.DeleteFunc(w.offers, func(o offer) bool {
		return slices.ContainsFunc(installed, func(have packagefile.Identity) bool {
			return have.Name == o.Name && w.format.Runs(have.Architecture, bundles.Platform) &&
				packagefile.Compare(w.format, have.Version, o.Version) >= 0
		})
	})
	return w, nil
}

// wanted returns the newest offer of each package that is more than a dependency.
func (w work) wanted() []archive.Package {
	var wanted []archive.Package
	for _, o := range w.offers {
		if o.Dependency {
			continue
		}
		i := slices.IndexFunc(wanted, func(p archive.Package) bool { return p.Name == o.Name })
		if i < 0 {
			wanted = append(wanted, o.Package)
		} else if packagefile.Compare(w.format, o.Version, wanted[i].Version) > 0 {
			wanted[i] = o.Package
		}
	}
	return wanted
}

// steps install what some bundles ask for and the host lacks. There are none if no bundle has a package for it.
func steps(s *session.Session, roots ...digest.Digest) []step.Step {
	hasPackages := func(root digest.Digest) bool { return len(s.Bundles.Share(root).Packages) > 0 }
	if !slices.ContainsFunc(roots, hasPackages) {
		return nil
	}
	return []step.Step{installStep(s, roots)}
}

func installStep(s *session.Session, roots []digest.Digest) step.Step {
	return step.Step{
		Name:  "install OS packages",
		Phase: "packages",
		Check: func(ctx context.Context) (changes []step.Change) {
			w, err := findWork(ctx, s, roots...)
			if err != nil {
				return []step.Change{{What: err.Error(), Unknown: true}}
			}
			for _, p := range w.wanted() {
				changes = append(changes, step.Change{What: "the package " + p.Name + " " + p.Version + " is not installed"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			w, err := findWork(ctx, s, roots...)
			if err != nil {
				return err
			}
			return w.withRepository(ctx, func(r repository) error {
				if err := w.manager.try(ctx, r); err != nil {
					return err
				}
				return w.manager.install(ctx, r)
			})
		},
	}
}
