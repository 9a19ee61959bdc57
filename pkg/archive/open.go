package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// Network says how to reach registries and web servers.
type Network struct {
	// Mirrors are FROM=TO, where FROM is a registry or a URL prefix.
	Mirrors []string
	// CAFiles hold CAs to trust beside the system's.
	CAFiles []string
}

// Open reads and verifies a bundle's description, and checks that the archive
// has its full length. The source is a file or its first part.
func Open(ctx context.Context, source string, network Network) (*Bundle, error) {
	b, err := open(ctx, source, network)
	if err != nil {
		if strings.Contains(source, "://") {
			source = fetch.Redact(source)
		}
		return nil, fmt.Errorf("open %s: %w", source, err)
	}
	return b, nil
}

func open(ctx context.Context, source string, _ Network) (*Bundle, error) {
	return openTar(ctx, volume.Disk{}, source)
}

func openTar(ctx context.Context, medium volume.Medium, source string) (*Bundle, error) {
	v, err := volume.Open(ctx, medium, source)
	if err != nil {
		return nil, err
	}
	b, err := readHead(ctx, v)
	if err != nil {
		return nil, err
	}
	layout := b.layout()
	frames := map[digest.Digest]ocitar.Frame{}
	missing, sizeErr := v.Expect(ctx, layout.Size)
	for _, f := range layout.Frames {
		if sizeErr != nil && missing < f.Offset+f.Length() {
			return nil, fmt.Errorf("%w\nthe first artifact affected is %s", sizeErr, b.owners(f.Digest))
		}
		frames[f.Digest] = f
	}
	if sizeErr != nil {
		return nil, sizeErr
	}
	b.open = func(ctx context.Context, blob Blob) (io.ReadCloser, error) {
		f, ok := frames[blob.Digest]
		if !ok {
			return nil, fmt.Errorf("blob %s is not in this archive", blob.Digest)
		}
		return &explained{f.Read(v.Section(ctx, f.Offset, f.Length())), func(err error) error { return blame(ctx, v, f, err) }}, nil
	}
	// The head was found by its tar headers; now hold it to the layout.
	for _, f := range layout.Frames[:len(b.inline)] {
		if err := drain(ctx, b.open, Blob{f.Digest, f.Size}, io.Discard); err != nil {
			return nil, fmt.Errorf("the bundle's description: %w", err)
		}
	}
	return b, nil
}

func blame(ctx context.Context, v *volume.Volume, f ocitar.Frame, err error) error {
	if _, mismatch := errors.AsType[*blob.MismatchError](err); mismatch || errors.Is(err, ocitar.ErrFraming) {
		return fmt.Errorf("%w; %s is damaged or from another build: copy it again", err, v.Blame(ctx, f.Offset, f.Length()))
	}
	return fmt.Errorf("%w; check that the media is still there, and run the command again", err)
}

// readHead reads the entries at the start of the tar that describe the rest.
func readHead(ctx context.Context, v *volume.Volume) (*Bundle, error) {
	section := v.Section(ctx, 0, math.MaxInt64)
	defer section.Close()
	head := &headReader{entries: tar.NewReader(section), blobs: map[digest.Digest][]byte{}}
	if h, err := head.entries.Next(); err != nil || h.Name != ocispec.ImageLayoutFile {
		return nil, errors.New("it is not a kubeferry bundle, or its first bytes are damaged; a bundle is an uncompressed tar, as `bundle build` wrote it")
	}
	root, err := head.next()
	if err != nil {
		return nil, fmt.Errorf("read the bundle's description: %w", err)
	}
	return Load(ctx, root, head.open)
}

type headReader struct {
	entries *tar.Reader
	blobs   map[digest.Digest][]byte
}

// next reads on to the next blob.
func (h *headReader) next() ([]byte, error) {
	for range 4 { // index.json and two folders come before the first.
		header, err := h.entries.Next()
		if err == nil && header.Size > maxDocument {
			err = fmt.Errorf("an entry is past the limit of %d MiB", maxDocument>>20)
		}
		if err != nil {
			return nil, damagedHead(err)
		}
		if d := blob.FromHex(path.Base(header.Name)); blob.Valid(d) {
			data, err := io.ReadAll(blob.Verify(io.NopCloser(h.entries), d, header.Size))
			if err != nil {
				return nil, damagedHead(err)
			}
			h.blobs[d] = data
			return data, nil
		}
	}
	return nil, errors.New("it is not a kubeferry bundle")
}

func damagedHead(err error) error {
	return fmt.Errorf("%w; the archive is damaged or cut off: copy it again", err)
}

func (h *headReader) open(_ context.Context, b Blob) (io.ReadCloser, error) {
	for h.blobs[b.Digest] == nil {
		if len(h.blobs) > 5 {
			return nil, errors.New("the archive's entries are out of order; it must stay as `bundle build` wrote it")
		}
		if _, err := h.next(); err != nil {
			return nil, err
		}
	}
	return io.NopCloser(bytes.NewReader(h.blobs[b.Digest])), nil
}

func drain(ctx context.Context, open Opener, b Blob, w io.Writer) error {
	r, err := open(ctx, b)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = blob.Copy(ctx, w, r)
	return err
}
