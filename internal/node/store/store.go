// Package store keeps a node's share of its bundles, by digest, so that the
// node can repair itself and roll back once the media is gone.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// Store is a folder of blobs.
type Store struct {
	Files disk.FS
	Dir   string
}

func (s Store) path(d digest.Digest) string { return filepath.Join(s.Dir, d.Encoded()) }

// Has reports whether a blob of that size is there. It reads no content.
func (s Store) Has(d digest.Digest, size int64) bool {
	info, err := s.Files.Lstat(s.path(d))
	return err == nil && info.Size == size
}

// Intact hashes a blob.
func (s Store) Intact(ctx context.Context, d digest.Digest) bool {
	sum, err := disk.Sum(ctx, s.Files, s.path(d))
	return err == nil && sum == d
}

// Put stores what r yields, unless r fails. r must verify the digest.
func (s Store) Put(ctx context.Context, d digest.Digest, r io.Reader) error {
	if err := s.Files.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return s.Files.Fill(s.path(d), 0o600, func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, r)
		return err
	})
}

// Open streams a blob, and fails before io.EOF if it is damaged.
func (s Store) Open(d digest.Digest, size int64) (io.ReadCloser, error) {
	f, err := s.Files.Open(s.path(d))
	if err != nil {
		return nil, advise(err)
	}
	return reader{blob.Verify(f, d, size)}, nil
}

type reader struct{ io.ReadCloser }

func (r reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = advise(err)
	}
	return n, err
}

func advise(err error) error {
	return fmt.Errorf("the node's own copy is damaged: %w; bring the bundle and run `nodeinstall repair BUNDLE`", err)
}

// Prune removes all but the given blobs.
func (s Store) Prune(keep []digest.Digest) error {
	names := map[string]bool{}
	for _, d := range keep {
		names[d.Encoded()] = true
	}
	entries, err := s.Files.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range entries {
		if !names[name] {
			err = errors.Join(err, s.Files.Remove(filepath.Join(s.Dir, name)))
		}
	}
	return err
}

// ReadFile returns a small blob whose size is not known.
func (s Store) ReadFile(d digest.Digest) ([]byte, error) {
	r, err := s.Open(d, blob.UnknownSize)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
