package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/opencontainers/go-digest"
	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// openSource opens a bundle from outside, if the site trusts it.
func (m *machine) openSource(ctx context.Context, source string) (err error) {
	if m.source, err = archive.Open(ctx, source, m.opts.Network); err != nil {
		return err
	}
	if m.kit != nil && len(m.kit.Cluster.Trust.Keys) > 0 {
		if err := m.source.CheckSignature(m.kit.Cluster.Trust.Keys...); err != nil {
			return fmt.Errorf("trust.keys refuses %s: %w", source, err)
		}
	}
	if c := m.source.Contents; c.Kubernetes != "" && semver.Compare("v"+c.Kubeferry, "v"+version.Number) > 0 {
		return fmt.Errorf("bundle %s is from kubeferry %s, and needs a newer nodeinstall than %s\ntake its own out with `tar -xf BUNDLE nodeinstall`, and run that", c.Name, c.Kubeferry, version.Number)
	}
	root, _ := m.source.Description()
	m.bundles[m.source.Digest()], err = archive.Load(ctx, root, func(ctx context.Context, b archive.Blob) (io.ReadCloser, error) {
		if slices.Contains(describing(m.source), b) {
			return m.source.Open(ctx, b)
		}
		return openStored(ctx, b)
	})
	return err
}

func openStored(_ context.Context, b archive.Blob) (io.ReadCloser, error) {
	return blobs.Open(b.Digest, b.Size)
}

// describing lists the blobs that describe a bundle.
func describing(b *archive.Bundle) []archive.Blob {
	root, documents := b.Description()
	var list []archive.Blob
	for _, data := range append(documents, root) {
		list = append(list, archive.Blob{Digest: digest.FromBytes(data), Size: int64(len(data))})
	}
	return list
}

// inUse lists the bundles that the node needs now. Where two name one image, the earlier wins.
func (m *machine) inUse() []digest.Digest {
	var roots []digest.Digest
	for _, root := range slices.Concat([]digest.Digest{m.state.Target, m.state.Node, m.state.ControlPlane, m.state.Etcd}, m.apps()) {
		if root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

func (m *machine) apps() (roots []digest.Digest) {
	for _, name := range slices.Sorted(maps.Keys(m.state.Apps)) {
		roots = append(roots, m.state.Apps[name])
	}
	return roots
}

// loadBundles reads the descriptions of all the bundles that the state names.
func (m *machine) loadBundles(ctx context.Context) error {
	for _, root := range append(m.inUse(), m.state.Previous) {
		if root == "" || m.bundles[root] != nil {
			continue
		}
		data, err := blobs.ReadFile(root)
		if err == nil {
			m.bundles[root], err = archive.Load(ctx, data, openStored)
		}
		if err != nil && slices.Contains(m.inUse(), root) {
			return fmt.Errorf("read bundle %s: %w", root, err)
		}
	}
	return nil
}

// share returns what this node needs of a bundle.
func (m *machine) share(root digest.Digest) *archive.Contents {
	b := m.bundles[root]
	switch {
	case b == nil:
		return &archive.Contents{}
	case m.kit == nil:
		return b.Contents.For(platform, cluster.Roles()...)
	}
	return b.Contents.For(platform, m.node.Roles...)
}

// release identifies a bundle's contents, whether it came whole or as a delta.
func (m *machine) release(root digest.Digest) digest.Digest {
	if m.bundles[root] == nil {
		return ""
	}
	return m.bundles[root].Contents.Digest()
}

func (m *machine) needed(roots []digest.Digest) []archive.Blob {
	var list []archive.Blob
	seen := map[archive.Blob]bool{}
	for _, root := range roots {
		if m.bundles[root] == nil {
			continue
		}
		for _, b := range append(m.share(root).Blobs(), describing(m.bundles[root])...) {
			if !seen[b] {
				seen[b], list = true, append(list, b)
			}
		}
	}
	return list
}

func (m *machine) lacking(ctx context.Context) []archive.Blob {
	return slices.DeleteFunc(m.needed(m.inUse()), func(b archive.Blob) bool {
		return blobs.Has(b.Digest, b.Size) && (!m.ledger.Thorough || blobs.Intact(ctx, b.Digest))
	})
}

func sizeOf(list []archive.Blob) (total int64) {
	for _, b := range list {
		total += b.Size
	}
	return total
}

// checkSupply refuses a delta, or a partial archive, whose other blobs the node does not hold.
func (m *machine) checkSupply() error {
	for _, a := range m.share(m.source.Digest()).Artifacts() {
		if !slices.ContainsFunc(a.Blobs, func(b archive.Blob) bool { return !m.source.Carries(b) && !blobs.Has(b.Digest, b.Size) }) {
			continue
		}
		if m.source.Base() == "" {
			return fmt.Errorf("the archive was cut down for another node, and lacks %s %s; use the whole bundle", a.Kind, a.Name)
		}
		return fmt.Errorf("bundle %s is a delta, and this node does not hold its base (%s): it lacks %s %s\nnothing was changed; install the base first, or use the full bundle",
			m.source.Contents.Name, m.source.Base(), a.Kind, a.Name)
	}
	return nil
}

// stageStep verifies the node's share and keeps it, before any of it takes effect.
func (m *machine) stageStep() step.Step {
	var lacking []archive.Blob
	return step.Step{
		Name: "verify and keep the bundle", Phase: "verify",
		Check: func(ctx context.Context) []Change {
			if lacking = m.lacking(ctx); len(lacking) == 0 {
				return nil
			}
			return []Change{{What: fmt.Sprintf("%d blobs (%s) are missing from %s, or damaged", len(lacking), ui.Size(sizeOf(lacking)), blobs)}}
		},
		Apply: func(ctx context.Context) error {
			if m.source == nil {
				return errors.New("the node's own copy of its bundle is damaged; bring the bundle and run `nodeinstall repair BUNDLE`")
			}
			meter := m.out.Meter("verify", sizeOf(lacking))
			defer meter.Close()
			return parallel.Each(ctx, min(4, 2*runtime.NumCPU()), lacking, func(_ int, b archive.Blob) error {
				r, err := m.source.Open(ctx, b)
				if err != nil {
					return err
				}
				defer r.Close()
				return blobs.Put(ctx, b.Digest, io.TeeReader(r, meter))
			})
		},
	}
}

// tidy lets go of bundles older than the previous one.
func (m *machine) tidy(ctx context.Context) error {
	kept := append(m.inUse(), m.state.Previous)
	var pinned []string
	for _, root := range kept {
		for _, image := range m.share(root).Images {
			pinned = append(pinned, image.Variants[0].Config.Digest.String())
		}
	}
	for _, id := range m.state.Pinned {
		if !slices.Contains(pinned, id) {
			if err := m.cri.Unpin(ctx, id); err != nil {
				return err
			}
		}
	}
	m.state.Pinned = slices.Compact(slices.Sorted(slices.Values(pinned)))
	if err := m.save(); err != nil {
		return err
	}
	var keep []digest.Digest
	for _, b := range m.needed(kept) {
		keep = append(keep, b.Digest)
	}
	return blobs.Prune(keep)
}
