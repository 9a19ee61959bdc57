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
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// Store is a folder of blobs.
type Store struct {
	Files disk.FS
	Dir   string
	// Locks is a folder that does not outlast a boot.
	Locks string
}

func (s Store) path(d digest.Digest) string { return filepath.Join(s.Dir, d.Encoded()) }

// Has reports whether a blob of that size is there. It reads no content.
func (s Store) Has(d digest.Digest, size int64) bool {
	found, has := s.Size(d)
	return has && found == size
}

// Size returns that of a blob, if it is there.
func (s Store) Size(d digest.Digest) (size int64, has bool) {
	info, err := s.Files.Lstat(s.path(d))
	return info.Size, err == nil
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

// Expect makes the caller the only one that may Put a blob, and lets others see that it is on its way.
func (s Store) Expect(ctx context.Context, d digest.Digest) (done func(), err error) {
	if err := s.Files.MkdirAll(s.Locks, 0o700); err != nil {
		return nil, err
	}
	return disk.WaitForLock(ctx, s.Files, filepath.Join(s.Locks, d.Encoded()))
}

// Expected reports whether a process is fetching a blob.
func (s Store) Expected(d digest.Digest) bool {
	lock := filepath.Join(s.Locks, d.Encoded())
	return disk.Exists(s.Files, lock) && disk.IsLocked(s.Files, lock)
}

// Remove deletes a blob, if it is there.
func (s Store) Remove(d digest.Digest) error {
	if !disk.Exists(s.Files, s.path(d)) {
		return nil
	}
	return s.Files.Remove(s.path(d))
}

// OpenUnchecked is for serving a blob to one who checks it.
func (s Store) OpenUnchecked(d digest.Digest) (io.ReadSeekCloser, error) {
	return s.Files.Open(s.path(d))
}

const signatureSuffix = ".sig"

// Signature returns the signature manifest of a bundle's root, or nil.
func (s Store) Signature(root digest.Digest) []byte {
	data, _ := s.Files.ReadFile(s.path(root) + signatureSuffix)
	return data
}

// PutSignature keeps one for as long as the root.
func (s Store) PutSignature(root digest.Digest, manifest []byte) error {
	return disk.Write(s.Files, s.path(root)+signatureSuffix, manifest, 0o600)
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
	return fmt.Errorf("the node's own copy is damaged: %w; run `nodeinstall repair`", err)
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
		sum, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".") // A partial file has its blob's name in its own.
		if !names[strings.TrimSuffix(name, signatureSuffix)] && !s.Expected(blob.FromHex(sum)) {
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
