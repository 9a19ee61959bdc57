// Package registrytest is a registry.Library in memory, for tests.
package registrytest

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/registry"
)

// Library holds one repository.
type Library struct {
	repository string
	byName     map[string]registry.Content
	data       map[digest.Digest][]byte
	tags       []string
}

// New returns an empty library.
func New(repository string) *Library {
	return &Library{repository: repository, byName: map[string]registry.Content{}, data: map[digest.Digest][]byte{}}
}

// Add stores content, which is a manifest if it has tags.
func (l *Library) Add(data []byte, tags ...string) registry.Content {
	c := registry.Content{Digest: digest.FromBytes(data), Size: int64(len(data)), Manifest: len(tags) > 0}
	l.data[c.Digest] = data
	l.byName[c.Digest.String()] = c
	for _, tag := range tags {
		l.byName[tag] = c
	}
	l.tags = append(l.tags, tags...)
	slices.Sort(l.tags)
	return c
}

// Find implements registry.Library.
func (l *Library) Find(_ context.Context, repository, reference string) (registry.Content, error) {
	c, ok := l.byName[reference]
	if !ok || repository != l.repository {
		return registry.Content{}, registry.ErrUnknown
	}
	return c, nil
}

type content struct{ *bytes.Reader }

func (content) Close() error { return nil }

// Open implements registry.Library.
func (l *Library) Open(_ context.Context, c registry.Content) (io.ReadSeekCloser, error) {
	return content{bytes.NewReader(l.data[c.Digest])}, nil
}

// Tags implements registry.Library.
func (l *Library) Tags(_ context.Context, repository string) []string {
	if repository != l.repository {
		return nil
	}
	return l.tags
}
