// Package ocitar lays an OCI image layout out as a tar in which every byte's
// place follows from the list of blobs. That makes archives reproducible, and
// lets them be written in parallel, read by offset and checked to the last byte.
package ocitar

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
)

const block = 512

// Blob is a blob to lay out.
type Blob struct {
	Digest digest.Digest
	Size   int64
	// Program, if set, stores the blob as an executable of this name at the
	// top of the tar, with a hard link to it under blobs/.
	Program string
}

// Frame is a blob in its place, with the tar's bytes before and after it.
type Frame struct {
	Blob
	Offset        int64
	Before, After []byte
}

// Length returns the frame's size in the tar.
func (f Frame) Length() int64 { return int64(len(f.Before)+len(f.After)) + f.Size }

// Layout is a whole tar: its frames, end to end.
type Layout struct {
	Frames []Frame
	Size   int64
}

// Opener streams a blob, and fails before io.EOF unless its digest is right.
type Opener func(ctx context.Context, b Blob) (io.ReadCloser, error)

// Plan lays out index.json and at least one blob, in the order given.
func Plan(index []byte, blobs []Blob) *Layout {
	before := bytes.Join([][]byte{
		file(ocispec.ImageLayoutFile, []byte(`{"imageLayoutVersion":"1.0.0"}`)),
		file(ocispec.ImageIndexFile, index),
		header(tar.Header{Typeflag: tar.TypeDir, Name: "blobs/", Mode: 0o755}),
		header(tar.Header{Typeflag: tar.TypeDir, Name: "blobs/sha256/", Mode: 0o755}),
	}, nil)
	l := &Layout{}
	for i, b := range blobs {
		name := "blobs/sha256/" + b.Digest.Encoded()
		h, after := tar.Header{Name: name, Size: b.Size, Mode: 0o644}, padding(b.Size)
		if b.Program != "" {
			h.Name, h.Mode = b.Program, 0o755
			after = append(after, header(tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: b.Program, Mode: 0o755})...)
		}
		if i == len(blobs)-1 {
			after = append(after, make([]byte, 2*block)...)
		}
		f := Frame{Blob: b, Offset: l.Size, Before: append(before, header(h)...), After: after}
		l.Frames, l.Size, before = append(l.Frames, f), l.Size+f.Length(), nil
	}
	return l
}

func header(h tar.Header) []byte {
	h.ModTime, h.Format = time.Unix(0, 0), tar.FormatUSTAR
	if h.Size >= 8<<30 { // Past USTAR's limit; a GNU header is one block too.
		h.Format = tar.FormatGNU
	}
	var out bytes.Buffer
	if err := tar.NewWriter(&out).WriteHeader(&h); err != nil {
		panic(err) // Names are ours and short, and callers check sizes.
	}
	return out.Bytes()
}

func padding(size int64) []byte { return make([]byte, -size&(block-1)) }

func file(name string, data []byte) []byte {
	size := int64(len(data))
	return bytes.Join([][]byte{header(tar.Header{Name: name, Size: size, Mode: 0o644}), data, padding(size)}, nil)
}

// Write writes one frame.
func (f Frame) Write(ctx context.Context, w io.Writer, open Opener) error {
	r, err := open(ctx, f.Blob)
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := w.Write(f.Before); err != nil {
		return err
	}
	n, err := blob.Copy(ctx, w, r)
	if err != nil {
		return err
	}
	if n != f.Size {
		return fmt.Errorf("blob %s has %d bytes, but its manifest says %d", f.Digest, n, f.Size)
	}
	_, err = w.Write(f.After)
	return err
}
