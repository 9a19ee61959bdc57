package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// readHead reads the entries at the start of the tar that describe the rest.
func readHead(ctx context.Context, v *volume.Volume) (*Bundle, error) {
	head := &headReader{entries: tar.NewReader(bufio.NewReaderSize(&nibbler{ctx: ctx, v: v}, 64<<10)), blobs: map[digest.Digest][]byte{}}
	if h, err := head.entries.Next(); err != nil || h.Name != ocispec.ImageLayoutFile {
		return nil, errors.New("it is not a kubeferry bundle, or its first bytes are damaged; a bundle is an uncompressed tar, as `bundle build` wrote it")
	}
	root, err := head.next()
	if err != nil {
		return nil, fmt.Errorf("read the bundle's description: %w", err)
	}
	b, err := Load(ctx, root, head.open)
	if err != nil {
		return nil, err
	}
	if m := head.index.Manifests; len(m) > 1 && m[1].ArtifactType == typeSignature {
		manifest, err := head.next()
		if err == nil {
			err = b.attach(manifest)
		}
		if err != nil {
			return nil, fmt.Errorf("read the bundle's description: %w", err)
		}
	}
	if digits, partial := head.index.Annotations[annotationPartial]; partial {
		err = b.setPresence(digits)
	}
	return b, err
}

// nibbler asks for no more than each read needs, so that a web server does not
// start sending the whole archive.
type nibbler struct {
	ctx    context.Context
	v      *volume.Volume
	offset int64
}

func (r *nibbler) Read(p []byte) (int, error) {
	section := r.v.Section(r.ctx, r.offset, int64(len(p)))
	defer section.Close()
	n, err := io.ReadFull(section, p)
	if r.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

type headReader struct {
	entries *tar.Reader
	index   ocispec.Index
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
		if header.Name == ocispec.ImageIndexFile {
			data, err := fetch.ReadAll(io.NopCloser(h.entries), maxDocument)
			if err == nil {
				err = json.Unmarshal(data, &h.index)
			}
			if err != nil {
				return nil, damagedHead(fmt.Errorf("%s: %w", header.Name, err))
			}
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
