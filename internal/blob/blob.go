// Package blob checks bytes against their digest as they stream by.
package blob

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
)

// UnknownSize is the size of a download that is pinned by digest alone.
const UnknownSize = -1

// MismatchError says that bytes are not the ones that were pinned.
type MismatchError struct{ Want, Got digest.Digest }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("content has digest %s, expected %s", e.Got, e.Want)
}

// Valid reports whether d is a well-formed SHA-256 digest, and so is safe as a file name.
func Valid(d digest.Digest) bool { return d.Validate() == nil && d.Algorithm() == digest.SHA256 }

// FromHex makes a digest of a bare SHA-256 sum.
func FromHex(sum string) digest.Digest { return digest.NewDigestFromEncoded(digest.SHA256, sum) }

type verifier struct {
	io.ReadCloser
	want       digest.Digest
	size, read int64
	hash       hash.Hash
}

// Verify returns a reader that reports io.EOF only after the right bytes.
func Verify(r io.ReadCloser, want digest.Digest, size int64) io.ReadCloser {
	return &verifier{ReadCloser: r, want: want, size: size, hash: sha256.New()}
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.hash.Write(p[:n])
	v.read += int64(n)
	switch {
	case v.size != UnknownSize && v.read > v.size:
		return 0, fmt.Errorf("content of %s is longer than the expected %d bytes", v.want, v.size)
	case err != io.EOF:
		return n, err
	case v.read < v.size:
		return n, fmt.Errorf("content of %s ends after %d of %d bytes", v.want, v.read, v.size)
	}
	if got := digest.NewDigest(digest.SHA256, v.hash); got != v.want {
		return n, &MismatchError{v.want, got}
	}
	return n, io.EOF
}

type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Copy is io.Copy that stops when ctx ends and makes fewer, larger system calls.
func Copy(ctx context.Context, w io.Writer, r io.Reader) (int64, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The wrapper hides ReadFrom, which would ignore the buffer.
	return io.CopyBuffer(struct{ io.Writer }{w}, cancellable{ctx, r}, buffer[:])
}

// Sum returns the digest and size of a stream.
func Sum(ctx context.Context, r io.Reader) (digest.Digest, int64, error) {
	h := sha256.New()
	n, err := Copy(ctx, h, r)
	return digest.NewDigest(digest.SHA256, h), n, err
}

// SumFile returns the digest of a file.
func SumFile(ctx context.Context, path string) (digest.Digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	d, _, err := Sum(ctx, f)
	return d, err
}
