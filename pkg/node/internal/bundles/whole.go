package bundles

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// askingLimit bounds the search for blobs that the node itself does not need.
const askingLimit = 30 * time.Second

// forOthers lists what a control plane keeps beyond its own share: all that any other node could need.
func (s *Set) forOthers(roots []digest.Digest) (list []archive.Blob) {
	if !slices.Contains(s.Roles, cluster.ControlPlane) {
		return nil
	}
	seen := map[archive.Blob]bool{}
	for _, b := range s.needed(roots) {
		seen[b] = true
	}
	for _, root := range roots {
		for _, b := range s.Contents(root).NodeBlobs() {
			if !seen[b] {
				seen[b] = true
				list = append(list, b)
			}
		}
	}
	return list
}

// LackingForOthers lists what a control plane should keep for the other nodes, and does not.
func (s *Set) LackingForOthers(roots []digest.Digest) []archive.Blob {
	return slices.DeleteFunc(s.forOthers(roots), func(b archive.Blob) bool { return s.Store.Has(b.Digest, b.Size) })
}

// Holds reports whether the source has nothing of a bundle that the node should keep and lacks.
func (s *Set) Holds(root digest.Digest) bool {
	roots := []digest.Digest{root}
	return !slices.ContainsFunc(append(s.needed(roots), s.forOthers(roots)...), func(b archive.Blob) bool {
		return !s.Store.Has(b.Digest, b.Size) && s.carried(b)
	})
}

// wholeStep has a control plane keep the rest of its bundles. What no node has is left out, and a
// failure is only a warning, since the node itself works without it.
func (s *Set) wholeStep(run *step.Runner, roots []digest.Digest, thorough bool) step.Step {
	var lacking []archive.Blob
	// Peers that do not answer must not hold up a rollback, or `status`.
	asksPeers := !run.DryRun && (thorough || s.Joining)
	return step.Step{
		Name:     "keep the rest of the bundle for other nodes",
		Phase:    "verify",
		Optional: true,
		Check: func(ctx context.Context) []step.Change {
			var asking time.Duration
			onAPeer := func(b archive.Blob) bool {
				defer func(start time.Time) { asking += time.Since(start) }(time.Now())
				return asksPeers && asking < askingLimit && s.Peers.Has(ctx, b)
			}
			lacking = slices.DeleteFunc(s.forOthers(roots), func(b archive.Blob) bool {
				if s.Store.Has(b.Digest, b.Size) {
					return !thorough || s.Store.Intact(ctx, b.Digest)
				}
				return !s.carried(b) && !onAPeer(b)
			})
			if len(lacking) == 0 {
				return nil
			}
			return []step.Change{{What: fmt.Sprintf("%d blobs (%s) for other nodes are missing from %s, or damaged",
				len(lacking), ui.Size(Size(lacking)), s.Store.Dir)}}
		},
		Apply: func(ctx context.Context) error {
			for _, b := range lacking { // If no good copy turns up, a bad one must not stay on offer.
				if err := s.Store.Remove(b.Digest); err != nil {
					return err
				}
			}
			return s.stage(ctx, run.Out, lacking)
		},
	}
}
