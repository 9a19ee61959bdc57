// Package bundles keeps a node's share of its bundles: it stages, verifies and prunes them.
package bundles

import (
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/node/store"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// Platform is this host's.
const Platform = "linux/" + runtime.GOARCH

// Set is the bundles that one operation knows, by their root digests.
type Set struct {
	Store store.Store
	// Source is the bundle that was brought from outside, if any.
	Source *archive.Bundle
	// Roles and the host's OS decide the node's share.
	Roles []cluster.Role
	OS    string
	// OnUse names the applications whose images are no part of it, as containerd pulls them on first use.
	OnUse []string
	Peers Peers
	// Joining is true for a new node that has nothing but its kit.
	Joining bool

	known map[digest.Digest]known
	// borrowed are the bundles that this operation takes from the cluster.
	borrowed map[digest.Digest]bool
}

type known struct {
	*archive.Bundle
	release func() digest.Digest
	// signature is set if it came with one in this operation.
	signature []byte
}

// New returns a host's set, with none of its bundles read yet.
func New(files disk.FS) *Set {
	return &Set{
		Store:    store.Store{Files: files, Dir: config.Blobs, Locks: config.Fetching},
		Roles:    cluster.Roles(),
		Peers:    alone{},
		known:    map[digest.Digest]known{},
		borrowed: map[digest.Digest]bool{},
	}
}

// OpenSource opens a bundle from outside. With any keys, one of them must have signed it.
func (s *Set) OpenSource(ctx context.Context, source string, network archive.Network, keys []string) error {
	b, err := archive.Open(ctx, source, network)
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		if err := b.CheckSignature(keys...); err != nil {
			return fmt.Errorf("trust.keys refuses %s: %w", fetch.RedactSource(source), err)
		}
	}
	if err := checkVersion(b.Contents); err != nil {
		return err
	}
	s.Source = b
	return s.addFrom(ctx, b)
}

func checkVersion(c *archive.Contents) error {
	if c.Kubernetes != "" && semver.Compare("v"+c.Kubeferry, "v"+version.Number) > 0 {
		return step.Advise(
			fmt.Errorf("bundle %s is from kubeferry %s, and needs a newer nodeinstall than %s",
				c.Name, c.Kubeferry, version.Number),
			"take its own out with `tar -xf BUNDLE nodeinstall`, and run that")
	}
	return nil
}

// addFrom takes a bundle's description from b, and its other blobs from the store.
func (s *Set) addFrom(ctx context.Context, b *archive.Bundle) error {
	root, _ := b.Description()
	description := describing(b)
	return s.add(ctx, root, b.Signature(), func(ctx context.Context, blob archive.Blob) (io.ReadCloser, error) {
		if slices.Contains(description, blob) {
			return b.Open(ctx, blob)
		}
		return s.openStored(ctx, blob)
	})
}

func (s *Set) openStored(_ context.Context, b archive.Blob) (io.ReadCloser, error) {
	return s.Store.Open(b.Digest, b.Size)
}

func (s *Set) add(ctx context.Context, root, signature []byte, open archive.Opener) error {
	b, err := archive.Load(ctx, root, open)
	if err == nil {
		s.known[b.Digest()] = known{b, sync.OnceValue(b.Contents.Digest), signature}
	}
	return err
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

// Load reads the descriptions of stored bundles.
func (s *Set) Load(ctx context.Context, roots ...digest.Digest) error {
	for _, root := range roots {
		if s.Get(root) != nil {
			continue
		}
		data, err := s.Store.ReadFile(root)
		if err == nil {
			err = s.add(ctx, data, nil, s.openStored)
		}
		if err != nil {
			return fmt.Errorf("read bundle %s: %w", root, err)
		}
	}
	return nil
}

// Get returns a bundle that was loaded, or nil. Its blobs come from the node's store.
func (s *Set) Get(root digest.Digest) *archive.Bundle { return s.known[root].Bundle }

// Loaded lists the bundles that were loaded, whether or not the node keeps them.
func (s *Set) Loaded() []digest.Digest { return slices.Sorted(maps.Keys(s.known)) }

// Contents returns all of a bundle's contents. They are empty if it was not loaded.
func (s *Set) Contents(root digest.Digest) *archive.Contents {
	if b := s.Get(root); b != nil {
		return b.Contents
	}
	return &archive.Contents{}
}

// Share returns what this node needs of a bundle.
func (s *Set) Share(root digest.Digest) *archive.Contents {
	share := s.usable(root)
	if share.Kubernetes == "" && slices.Contains(s.OnUse, share.Name) {
		share.Images = nil
	}
	return share
}

// usable is Share with the images that are pulled on first use.
func (s *Set) usable(root digest.Digest) *archive.Contents {
	return s.Contents(root).For(Platform, s.Roles...).ForOS(s.OS)
}

// Release identifies a bundle's contents, whether it came whole or as a delta.
func (s *Set) Release(root digest.Digest) digest.Digest {
	if s.Get(root) == nil {
		return ""
	}
	return s.known[root].release()
}

// Open streams one of a bundle's blobs. Before it is staged, as in a dry run, it comes from the source or a peer.
func (s *Set) Open(ctx context.Context, root digest.Digest, b archive.Blob) (io.ReadCloser, error) {
	switch {
	case s.Store.Has(b.Digest, b.Size):
		return s.Get(root).Open(ctx, b)
	case s.carried(b):
		return s.Source.Open(ctx, b)
	}
	return s.Peers.Open(ctx, b)
}

// Version returns that of one of a bundle's programs, or "".
func Version(c *archive.Contents, program string) string {
	for _, f := range c.Files {
		if f.Name == program {
			return f.Version
		}
	}
	return ""
}
