package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/signing"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// The files beside an archive.
const (
	suffixSums      = volume.SumsSuffix
	suffixSignature = ".sha256.sig"
	suffixPartSums  = volume.PartSumsSuffix
)

// WriteOptions adjust Write.
type WriteOptions struct {
	// PartSize, if set, splits the archive into NAME.001, NAME.002 and so on.
	PartSize int64
	Progress io.Writer
}

// Write saves the bundle as an archive, with NAME.sha256 and any signature of
// that beside it, and returns the files' names. If it fails, what was there
// before is untouched.
//
// Splitting an unchanged archive under its own name keeps the whole file with
// its checksum and signature, and lists the parts in NAME.parts.sha256.
func (b *Bundle) Write(ctx context.Context, name string, o WriteOptions) ([]string, error) {
	if err := b.checkWhole(); err != nil {
		return nil, err
	}
	var before detached
	if b.detached != nil {
		before = b.detached(ctx)
	}
	layout := b.layout()
	out, err := volume.Create(name, layout.Size, o.PartSize)
	if err != nil {
		return nil, err
	}
	defer out.Discard()
	if err := b.fill(ctx, out, layout, o.Progress); err != nil {
		return nil, err
	}
	sums, err := out.Sums()
	if err != nil {
		return nil, err
	}
	beside := []sidecar{{suffixPartSums, sums}}
	if o.PartSize == 0 || b.key != nil || !b.isWholeFile(name) {
		signed, err := b.signSums(sums, before, o.Progress)
		if err != nil {
			return nil, err
		}
		beside = []sidecar{{suffixSums, sums}, {suffixSignature, signed}, {suffixPartSums, nil}}
		if o.PartSize > 0 { // An old whole archive would be opened in place of the parts.
			beside = append(beside, sidecar{"", nil})
		}
	}
	return commit(out, name, beside)
}

// Location returns the archive's name on disk, without a part's number, and
// the size of its parts if it is split. The name is empty for a remote bundle.
func (b *Bundle) Location() (name string, partSize int64) {
	if b.source == nil {
		return "", 0
	}
	return b.source.Name(), b.source.PartSize()
}

func (b *Bundle) isWholeFile(name string) bool {
	if b.source == nil || b.source.PartSize() > 0 {
		return false
	}
	source, _ := os.Stat(b.source.Name())
	target, _ := os.Stat(name)
	return os.SameFile(source, target)
}

// signSums signs a checksum file, or keeps the signature that it came with.
func (b *Bundle) signSums(sums []byte, before detached, progress io.Writer) ([]byte, error) {
	switch {
	case b.key != nil:
		return signing.Sign(b.key, sums)
	case bytes.Equal(sums, before.Sums):
		return before.Signature, nil
	case len(before.Signature) > 0:
		ui.New(progress).Linef("note: the %s file was made for other file names and is not copied; the signature inside the archive still holds", suffixSignature)
	}
	return nil, nil
}

// sidecar is a file named after the archive. With no data, it must not exist.
type sidecar struct {
	suffix string
	data   []byte
}

// commit writes the small files before it renames anything, so that a full
// disk cannot leave a new archive with an old checksum.
func commit(out *volume.Output, name string, beside []sidecar) ([]string, error) {
	var names []string
	var finish []func() error
	for _, s := range beside {
		if len(s.data) == 0 {
			finish = append(finish, func() error { return os.Remove(name + s.suffix) })
			continue
		}
		f, err := atomicfile.Create(name+s.suffix, 0o644)
		if err != nil {
			return nil, err
		}
		defer f.Discard()
		if _, err := f.Write(s.data); err != nil {
			return nil, err
		}
		names, finish = append(names, name+s.suffix), append(finish, f.Commit)
	}
	parts, err := out.Commit()
	if err != nil {
		return nil, err
	}
	for _, step := range finish {
		if err := step(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return append(parts, names...), nil
}
