package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// catalogLife is how long the cluster's list of bundles is reused. One pull makes several requests.
	catalogLife = 2 * time.Second
	// retryWindow is longer than the kubelet's longest pause between two pulls.
	retryWindow = 10 * time.Minute
)

// Library has the images of the node's bundles and, after those, of the cluster's.
type Library struct {
	service *Service

	mu sync.Mutex
	// clusters are the cluster's bundles that the node does not have, as they were at listed.
	clusters []listedBundle
	listed   time.Time

	servedMu sync.Mutex
	served   map[digest.Digest]serving
}

// listedBundle is one of the cluster's. fault is why this node does not serve it, if it does not.
type listedBundle struct {
	root     digest.Digest
	contents *archive.Contents
	fault    error
}

// serving is when a blob was last served, and last hashed.
type serving struct{ opened, checked time.Time }

// Library returns a new one.
func (v *Service) Library() *Library {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hasLibrary = true
	v.opened = time.Time{} // The records are read again, with them.
	return &Library{service: v, served: map[digest.Digest]serving{}}
}

// Find returns what a tag or a digest names in a repository.
func (l *Library) Find(ctx context.Context, repository, reference string) (registry.Content, error) {
	s, err := l.service.current(ctx)
	if err != nil {
		return registry.Content{}, err
	}
	// A bundle on offer comes first: its add-ons are applied before a control plane takes it for its own.
	for _, root := range slices.Concat([]digest.Digest{s.State.Offered}, s.State.InUse()) {
		if content, found := find(s.Bundles.Contents(root), repository, reference); found {
			return content, nil
		}
	}
	for _, b := range l.ofTheCluster(ctx, s) {
		if content, found := find(b.contents, repository, reference); found {
			return content, b.fault
		}
	}
	if content, found := find(s.Bundles.Contents(s.State.Previous), repository, reference); found {
		return content, nil
	}
	return registry.Content{}, registry.ErrUnknown
}

func find(c *archive.Contents, repository, reference string) (registry.Content, bool) {
	for _, image := range c.Images {
		if image.Repository != repository {
			continue
		}
		if image.Tag == reference {
			return registry.Content{Digest: image.Root.Digest, Size: image.Root.Size, Manifest: true}, true
		}
		for _, v := range image.Variants {
			for i, b := range slices.Concat(v.Manifests, []archive.Blob{v.Config}, v.Layers) {
				if b.Digest.String() == reference {
					return registry.Content{Digest: b.Digest, Size: b.Size, Manifest: i < len(v.Manifests)}, true
				}
			}
		}
	}
	return registry.Content{}, false
}

// ofTheCluster keeps what it knew if no control plane answers.
func (l *Library) ofTheCluster(ctx context.Context, s *session.Session) []listedBundle {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.listed) < catalogLife {
		return l.clusters
	}
	defer func() { l.listed = time.Now() }()
	catalog, err := s.Peers.Catalog(ctx)
	if err != nil {
		return l.clusters
	}
	var now []listedBundle
	for _, root := range catalog.Roots() {
		if slices.Contains(s.State.InUse(), root) {
			continue
		}
		if b, readable := l.describe(ctx, s, root); readable {
			now = append(now, b)
		}
	}
	l.clusters = now
	return now
}

func (l *Library) describe(ctx context.Context, s *session.Session, root digest.Digest) (listedBundle, bool) {
	known := slices.IndexFunc(l.clusters, func(b listedBundle) bool { return b.root == root && b.fault == nil })
	if known >= 0 && l.listed.After(l.service.openedAt()) { // A new kit may have other keys.
		return l.clusters[known], true
	}
	b, err := s.Bundles.Describe(ctx, root, s.Kit.Cluster.Trust.Keys)
	if b == nil {
		return listedBundle{}, false
	}
	return listedBundle{root: root, contents: b.Contents, fault: err}, true
}

// Tags lists a repository's tags.
func (l *Library) Tags(ctx context.Context, repository string) (tags []string) {
	s, err := l.service.current(ctx)
	if err != nil {
		return nil
	}
	var images []archive.Image
	for _, root := range s.State.Stored() {
		images = append(images, s.Bundles.Contents(root).Images...)
	}
	for _, b := range l.ofTheCluster(ctx, s) {
		images = append(images, b.contents.Images...)
	}
	for _, image := range images {
		if image.Repository == repository && image.Tag != "" {
			tags = append(tags, image.Tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// Open serves the store's file as it is, since containerd checks every digest. A blob that is asked for
// again soon may have failed that check. It is then hashed, and fetched from a peer if it is damaged.
func (l *Library) Open(ctx context.Context, c registry.Content) (io.ReadSeekCloser, error) {
	s, err := l.service.current(ctx)
	if err != nil {
		return nil, err
	}
	store := s.Bundles.Store
	if c.Manifest || l.isRetry(c.Digest) || !store.Has(c.Digest, c.Size) {
		// It goes on if containerd gives up, so that the next pull finds it.
		err := s.Bundles.Fetch(context.WithoutCancel(ctx), archive.Blob{Digest: c.Digest, Size: c.Size}, io.Discard)
		if errors.Is(err, bundles.ErrUnavailable) {
			return nil, fmt.Errorf("it is in a bundle, and this node has no good copy: %w", err)
		}
		if err != nil {
			return nil, err
		}
	}
	return store.OpenUnchecked(c.Digest)
}

func (l *Library) isRetry(d digest.Digest) bool {
	l.servedMu.Lock()
	defer l.servedMu.Unlock()
	maps.DeleteFunc(l.served, func(_ digest.Digest, s serving) bool { return time.Since(s.opened) > retryWindow })
	last, again := l.served[d]
	last.opened = time.Now()
	suspect := again && time.Since(last.checked) > retryWindow
	if suspect {
		last.checked = time.Now()
	}
	l.served[d] = last
	return suspect
}

// Elsewhere reports whether containerd could get an image from a registry's host, or its mirrors.
func (l *Library) Elsewhere(ctx context.Context, host string) bool {
	s, err := l.service.current(ctx)
	if err != nil {
		return true
	}
	c := s.Kit.Cluster
	if _, listed := c.Registry(host); listed || c.Proxy.URL != "" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	name, _, _ := net.SplitHostPort(host)
	addresses, _ := s.Host.Network.Lookup(ctx, cmp.Or(name, host))
	return len(addresses) > 0
}
