// Package unpack picks files out of a downloaded tarball. It writes nothing
// itself: a member's name only selects it, so no path or link in a tarball can
// lead anywhere.
package unpack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits on one tarball.
const (
	MaxSize    = 8 << 30 // decompressed
	MaxMembers = 100_000
)

// ErrNoMatch says that a tarball has no member for a pattern.
var ErrNoMatch = errors.New("no file in it matches")

// Walk calls visit for each member that a pattern matches, with the path that
// the pattern maps it to. A pattern that matches nothing is an error.
func Walk(r io.Reader, patterns map[string]string, visit func(dest string, mode fs.FileMode, content io.Reader) error) error {
	plain, err := decompress(r)
	if err != nil {
		return err
	}
	defer plain.Close()
	unmatched := maps.Clone(patterns)
	var names []string
	var total int64
	for members := tar.NewReader(plain); ; {
		h, err := members.Next()
		if errors.Is(err, io.EOF) {
			return noMatch(unmatched, names)
		} else if err != nil {
			return fmt.Errorf("read it as a .tar, .tar.gz or .tar.zst: %w", err)
		}
		name := path.Clean(h.Name)
		if names = append(names, name); h.Size > MaxSize-total || len(names) > MaxMembers {
			return fmt.Errorf("it unpacks past the limit of %d GiB or %d members", MaxSize>>30, MaxMembers)
		}
		total += h.Size
		pattern, ok := match(patterns, name)
		if !ok || h.Typeflag == tar.TypeDir {
			continue
		}
		if h.Typeflag != tar.TypeReg {
			return fmt.Errorf("member %q is a link or a special file; extract only regular files", h.Name)
		}
		if !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("member %q has a path that leaves the tarball or is not plain text", h.Name)
		}
		delete(unmatched, pattern)
		dest := patterns[pattern]
		if strings.HasSuffix(dest, "/") {
			dest += path.Base(name)
		}
		if err := visit(dest, h.FileInfo().Mode().Perm(), members); err != nil {
			return fmt.Errorf("member %s: %w", name, err)
		}
	}
}

// match prefers the longest pattern, as the most specific.
func match(patterns map[string]string, name string) (best string, found bool) {
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		if ok, _ := path.Match(path.Clean(pattern), name); ok && len(pattern) > len(best) {
			best, found = pattern, true
		}
	}
	return best, found
}

func noMatch(unmatched map[string]string, names []string) error {
	if len(unmatched) == 0 {
		return nil
	}
	if len(names) > 12 {
		names = append(names[:12], "…")
	}
	return fmt.Errorf("%w %q; it holds %q", ErrNoMatch, slices.Sorted(maps.Keys(unmatched)), names)
}

func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return Zstd(buffered)
	}
	return io.NopCloser(buffered), nil
}

// Zstd decompresses a stream in bounded memory.
func Zstd(r io.Reader) (io.ReadCloser, error) {
	dec, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return dec.IOReadCloser(), nil
}
