package bundler

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/unpack"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// packFile turns a pinned download into compressed entries in the cache.
// Tarballs are opened here, so that a node never has to.
func (p *project) packFile(ctx context.Context, f wantedFile) (archive.File, error) {
	file := archive.File{
		Name: f.Name, Version: f.version, Core: f.core, Platform: f.platform, Roles: f.Roles,
		Source: cmp.Or(f.URL, f.Path), SHA256: f.SHA256, Provides: f.Provides,
	}
	// A local file is always read, so that an edit to it does not go unnoticed.
	key := fmt.Sprintf("%q", []any{version.Number, f.SHA256, f.platform, f.Install, f.Extract, f.Mode})
	if f.Path == "" && p.cache.Recall(key, &file.Entries) && p.cached(ctx, file.Entries) {
		return file, nil
	}
	source, err := p.openFile(ctx, f)
	if err != nil {
		return file, err
	}
	defer source.Close()
	file.Entries, err = p.packEntries(ctx, f, source)
	// The digest is checked at the end, and wrong bytes explain any other error.
	_, readErr := blob.Copy(ctx, io.Discard, source)
	if _, wrong := errors.AsType[*blob.MismatchError](readErr); wrong {
		return file, fmt.Errorf("%s: %w", cmp.Or(f.Path, fetch.Redact(f.URL)), explainMismatch(readErr))
	}
	if err := cmp.Or(err, readErr); err != nil {
		return file, err
	}
	slices.SortFunc(file.Entries, func(a, b archive.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return file, p.cache.Remember(key, file.Entries)
}

func (p *project) cached(ctx context.Context, entries []archive.Entry) bool {
	return !slices.ContainsFunc(entries, func(e archive.Entry) bool {
		f, ok := p.cache.Get(ctx, e.Stored.Digest)
		return !ok || f.Close() != nil
	})
}

func (p *project) openFile(ctx context.Context, f wantedFile) (io.ReadCloser, error) {
	d := blob.FromHex(f.SHA256)
	if f.Path == "" {
		return p.cache.Through(ctx, d, blob.UnknownSize, func() (io.ReadCloser, error) { return p.client.Get(ctx, f.URL, 0, -1) })
	}
	local, err := os.Open(p.local(f.Path))
	if err != nil {
		return nil, err
	}
	return blob.Verify(local, d, blob.UnknownSize), nil
}

func (p *project) packEntries(ctx context.Context, f wantedFile, source io.Reader) (entries []archive.Entry, err error) {
	// One goroutine and one level, so that the output is the same on any machine.
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(4<<20), zstd.WithZeroFrames(true))
	if err != nil {
		return nil, err
	}
	add := func(dest string, mode fs.FileMode, content io.Reader) error {
		e := archive.Entry{Path: dest, Mode: mode&0o755 | 0o400}
		if fixed, err := strconv.ParseUint(f.Mode, 8, 32); err == nil {
			e.Mode = fs.FileMode(fixed)
		}
		buffered := bufio.NewReader(content)
		head, _ := buffered.Peek(buffered.Size())
		if err := p.checkProgram(f, dest, head); err != nil {
			return err
		}
		e.Stored.Digest, e.Stored.Size, err = p.cache.Put(func(w io.Writer) (err error) {
			compressor.Reset(w)
			e.Content.Digest, e.Content.Size, err = blob.Sum(ctx, io.TeeReader(buffered, compressor))
			return cmp.Or(err, compressor.Close())
		})
		entries = append(entries, e)
		return err
	}
	if len(f.Extract) > 0 {
		err = unpack.Walk(source, f.Extract, add)
	} else {
		err = add(f.Install, 0o755, source)
	}
	return entries, err
}
