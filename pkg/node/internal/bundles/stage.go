package bundles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

const bringTheBundle = "bring the bundle and run `nodeinstall repair BUNDLE`"

func (s *Set) needed(roots []digest.Digest) []archive.Blob {
	var list []archive.Blob
	seen := map[archive.Blob]bool{}
	for _, root := range roots {
		if s.Get(root) == nil {
			continue
		}
		for _, b := range append(s.Share(root).Blobs(), describing(s.Get(root))...) {
			if !seen[b] {
				seen[b] = true
				list = append(list, b)
			}
		}
	}
	return list
}

// Lacking lists the blobs of the node's share that it does not hold. With thorough, it hashes those that it does.
func (s *Set) Lacking(ctx context.Context, roots []digest.Digest, thorough bool) []archive.Blob {
	dispensable := s.packagesNotAtHand(roots)
	return slices.DeleteFunc(s.needed(roots), func(b archive.Blob) bool {
		return dispensable[b] || s.Store.Has(b.Digest, b.Size) && (!thorough || s.Store.Intact(ctx, b.Digest))
	})
}

// packagesNotAtHand are missed only when one must be installed. Otherwise an upgrade
// of the host's OS would stop every operation, as the node holds the old OS's packages.
func (s *Set) packagesNotAtHand(roots []digest.Digest) map[archive.Blob]bool {
	absent := map[archive.Blob]bool{}
	for _, root := range roots {
		for _, p := range s.Contents(root).Packages {
			absent[p.File] = s.Source == nil || !s.Source.Carries(p.File)
		}
	}
	return absent
}

// Size adds up blobs.
func Size(list []archive.Blob) (total int64) {
	for _, b := range list {
		total += b.Size
	}
	return total
}

// CheckSupply refuses a delta, or a partial archive, whose other blobs the node does not hold.
func (s *Set) CheckSupply() error {
	missing := func(b archive.Blob) bool { return !s.Source.Carries(b) && !s.Store.Has(b.Digest, b.Size) }
	for _, a := range s.Share(s.Source.Digest()).Artifacts() {
		if !slices.ContainsFunc(a.Blobs, missing) {
			continue
		}
		if s.Source.Base() == "" {
			return fmt.Errorf("the archive was cut down for another node, and lacks %s %s; use the whole bundle",
				a.Kind, a.Name)
		}
		return step.Advise(
			fmt.Errorf("bundle %s is a delta, and this node does not hold its base (%s): it lacks %s %s",
				s.Source.Contents.Name, s.Source.Base(), a.Kind, a.Name),
			"nothing was changed; install the base first, or use the full bundle")
	}
	return nil
}

// StageStep verifies the node's share and keeps it, before any of it takes effect.
func (s *Set) StageStep(out *ui.Printer, roots []digest.Digest, thorough bool) step.Step {
	var lacking []archive.Blob
	return step.Step{
		Name:  "verify and keep the bundle",
		Phase: "verify",
		Check: func(ctx context.Context) []step.Change {
			lacking = s.Lacking(ctx, roots, thorough)
			if len(lacking) == 0 {
				return nil
			}
			change := step.Change{What: fmt.Sprintf("%d blobs (%s) are missing from %s, or damaged",
				len(lacking), ui.Size(Size(lacking)), s.Store.Dir)}
			if s.Source == nil {
				change.Next = bringTheBundle
			}
			return []step.Change{change}
		},
		Apply: func(ctx context.Context) error { return s.stage(ctx, out, lacking) },
	}
}

func (s *Set) stage(ctx context.Context, out *ui.Printer, blobs []archive.Blob) error {
	if s.Source == nil {
		return step.Advise(errors.New("the node's own copy of its bundle is damaged"), bringTheBundle)
	}
	meter := out.Meter("verify", Size(blobs))
	defer meter.Close()
	return parallel.Each(ctx, s.Store.Files.Writers(), blobs, func(_ int, b archive.Blob) error {
		r, err := s.Source.Open(ctx, b)
		if err != nil {
			return err
		}
		defer r.Close()
		return s.Store.Put(ctx, b.Digest, io.TeeReader(r, meter))
	})
}

// Prune removes the blobs of every other bundle.
func (s *Set) Prune(roots []digest.Digest) error {
	var keep []digest.Digest
	for _, b := range s.needed(roots) {
		keep = append(keep, b.Digest)
	}
	return s.Store.Prune(keep)
}
