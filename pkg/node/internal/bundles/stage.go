package bundles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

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
			absent[p.File] = !s.carried(p.File) && !s.borrowed[root]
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

// CheckSupply refuses a delta, or a partial archive, whose other blobs neither the node nor its peers hold.
func (s *Set) CheckSupply(ctx context.Context) error { return s.CheckSupplyOf(ctx, s.Source) }

// CheckSupplyOf is CheckSupply for the source, or a bundle that was borrowed.
func (s *Set) CheckSupplyOf(ctx context.Context, from *archive.Bundle) error {
	missing := func(b archive.Blob) bool { return !s.Store.Has(b.Digest, b.Size) && !s.obtainable(ctx, b) }
	for _, a := range s.Share(from.Digest()).Artifacts() {
		switch {
		case !slices.ContainsFunc(a.Blobs, missing):
			continue
		case s.borrowed[from.Digest()]:
			return step.Advise(fmt.Errorf("%s %s of bundle %s: %w", a.Kind, a.Name, from.Contents.Name, ErrUnavailable),
				"bring the full bundle to a control plane, and run `nodeinstall repair BUNDLE` there")
		case from.Base() == "":
			return fmt.Errorf("the archive was cut down for another node, and lacks %s %s; use the whole bundle",
				a.Kind, a.Name)
		}
		return step.Advise(
			fmt.Errorf("bundle %s is a delta, and this node does not hold its base (%s): it lacks %s %s",
				from.Contents.Name, from.Base(), a.Kind, a.Name),
			"nothing was changed; install the base first, or use the full bundle")
	}
	return nil
}

// StageSteps verify the node's share and keep it, before any of it takes effect. A control plane keeps the rest too.
func (s *Set) StageSteps(run *step.Runner, roots []digest.Digest, thorough bool) []step.Step {
	return []step.Step{s.shareStep(run.Out, roots, thorough), s.signaturesStep(roots), s.wholeStep(run, roots, thorough)}
}

func (s *Set) shareStep(out *ui.Printer, roots []digest.Digest, thorough bool) step.Step {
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
			if s.Source == nil && slices.ContainsFunc(lacking, func(b archive.Blob) bool { return !s.Peers.Has(ctx, b) }) {
				change.Next = bringTheBundle
			}
			return []step.Change{change}
		},
		Apply: func(ctx context.Context) error {
			err := s.stage(ctx, out, lacking)
			if errors.Is(err, ErrUnavailable) && s.Source == nil {
				return step.Advise(fmt.Errorf("the node's own copy of its bundle is damaged: %w", err), bringTheBundle)
			}
			return err
		},
	}
}

// stage reports every fault of the source. It asks the peers no further once they have failed for one blob.
func (s *Set) stage(ctx context.Context, out *ui.Printer, blobs []archive.Blob) error {
	meter := out.Meter("verify", Size(blobs))
	defer meter.Close()
	var unavailable atomic.Bool
	return parallel.Each(ctx, s.Store.Files.Writers(), blobs, func(_ int, b archive.Blob) error {
		if unavailable.Load() && !s.carried(b) {
			return nil
		}
		err := s.Fetch(ctx, b, meter)
		if errors.Is(err, ErrUnavailable) && unavailable.Swap(true) {
			return nil
		}
		return err
	})
}

// signaturesStep keeps them so that other nodes can apply their own trust.keys.
func (s *Set) signaturesStep(roots []digest.Digest) step.Step {
	unkept := func() []digest.Digest {
		return slices.DeleteFunc(slices.Clone(roots), func(root digest.Digest) bool {
			signature := s.known[root].signature
			return signature == nil || bytes.Equal(signature, s.Store.Signature(root))
		})
	}
	return step.Step{
		Name:  "keep the bundle's signature",
		Phase: "verify",
		Check: func(context.Context) (changes []step.Change) {
			for _, root := range unkept() {
				changes = append(changes, step.Change{What: "the signature of bundle " + s.Contents(root).Name + " is new"})
			}
			return changes
		},
		Apply: func(context.Context) error {
			for _, root := range unkept() {
				if err := s.Store.PutSignature(root, s.known[root].signature); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// Prune removes the blobs of every other bundle.
func (s *Set) Prune(roots []digest.Digest) error {
	var keep []digest.Digest
	for _, root := range roots {
		if s.Get(root) == nil {
			continue
		}
		for _, b := range append(s.Contents(root).Blobs(), describing(s.Get(root))...) {
			keep = append(keep, b.Digest)
		}
	}
	return s.Store.Prune(keep)
}
