// Package cache keeps downloads by digest. Entries appear by rename and are
// hashed before each use, so builds can share a cache without a lock, and an
// entry needs no sync: damage only costs a download.
package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
)

// Cache is a folder of blobs.
type Cache struct{ dir string }

// Open creates or opens a cache: in the user's cache folder if dir is empty.
func Open(dir string) (*Cache, error) {
	if dir == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("find a cache folder: %w; pass --cache", err)
		}
		dir = filepath.Join(home, "kubeferry")
	}
	for _, sub := range []string{"blobs", "memos", "tmp"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return nil, fmt.Errorf("open the cache: %w", err)
		}
	}
	// What a killed build left is old by now; a running build's files are not.
	leftovers, _ := os.ReadDir(filepath.Join(dir, "tmp"))
	for _, e := range leftovers {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, "tmp", e.Name()))
		}
	}
	return &Cache{dir}, nil
}

func (c *Cache) path(d digest.Digest) string { return filepath.Join(c.dir, "blobs", d.Encoded()) }

// Get opens an entry if it is there and whole.
func (c *Cache) Get(ctx context.Context, d digest.Digest) (*os.File, bool) {
	f, err := os.Open(c.path(d))
	if err != nil {
		return nil, false
	}
	if got, _, err := blob.Sum(ctx, f); err == nil && got == d {
		if _, err := f.Seek(0, io.SeekStart); err == nil {
			return f, true
		}
	}
	f.Close()
	return nil, false
}

// Through streams a verified blob: from the cache, or else from fetch while keeping a copy.
func (c *Cache) Through(ctx context.Context, d digest.Digest, size int64, fetch func() (io.ReadCloser, error)) (io.ReadCloser, error) {
	if f, ok := c.Get(ctx, d); ok {
		return f, nil
	}
	source, err := fetch()
	if err != nil {
		return nil, err
	}
	tmp, err := c.temp()
	if err != nil {
		source.Close()
		return nil, err
	}
	return &filling{blob.Verify(source, d, size), tmp, c.path(d)}, nil
}

type filling struct {
	source io.ReadCloser
	tmp    *os.File
	path   string
}

func (f *filling) Read(p []byte) (n int, err error) {
	// A socket gives odd small pieces, which cost the kernel far more to write than whole buffers.
	for more := 0; n < len(p) && err == nil; n += more {
		more, err = f.source.Read(p[n:])
	}
	if f.tmp == nil {
		return n, err
	}
	if _, writeErr := f.tmp.Write(p[:n]); writeErr != nil {
		return 0, fmt.Errorf("fill the cache: %w", writeErr)
	}
	if err == io.EOF {
		defer func() { f.tmp = nil }()
		if err := publish(f.tmp, f.path); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (f *filling) Close() error {
	if f.tmp != nil {
		discard(f.tmp)
	}
	return f.source.Close()
}

// Put stores what fill writes, under the digest that it turns out to have.
func (c *Cache) Put(fill func(io.Writer) error) (digest.Digest, int64, error) {
	tmp, err := c.temp()
	if err != nil {
		return "", 0, err
	}
	defer discard(tmp)
	w := &hashing{w: tmp, hash: sha256.New()}
	if err := fill(w); err != nil {
		return "", 0, err
	}
	d := digest.NewDigest(digest.SHA256, w.hash)
	return d, w.size, publish(tmp, c.path(d))
}

// PutBytes stores a small blob.
func (c *Cache) PutBytes(data []byte) (digest.Digest, error) {
	d, _, err := c.Put(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	return d, err
}

type hashing struct {
	w    io.Writer
	hash hash.Hash
	size int64
}

func (h *hashing) Write(p []byte) (int, error) {
	h.hash.Write(p)
	h.size += int64(len(p))
	return h.w.Write(p)
}

func (c *Cache) temp() (*os.File, error) { return os.CreateTemp(filepath.Join(c.dir, "tmp"), "") }

func discard(tmp *os.File) {
	_ = tmp.Close()
	_ = os.Remove(tmp.Name())
}

func publish(tmp *os.File, path string) error {
	defer discard(tmp)
	if err := errors.Join(tmp.Close(), os.Rename(tmp.Name(), path)); err != nil {
		return fmt.Errorf("fill the cache: %w", err)
	}
	return nil
}
