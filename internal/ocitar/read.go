package ocitar

import (
	"bytes"
	"errors"
	"io"

	"github.com/kubeferry/kubeferry/internal/blob"
)

// ErrFraming says that the tar's own bytes around a blob are wrong.
var ErrFraming = errors.New("its tar header or padding is wrong")

// Read takes the frame's bytes and returns the blob's. It reports io.EOF only
// if every byte of the frame was right.
func (f Frame) Read(r io.ReadCloser) io.ReadCloser {
	content := blob.Verify(io.NopCloser(io.LimitReader(r, f.Size)), f.Digest, f.Size)
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(expectation{r, f.Before}, content, expectation{r, f.After}), r}
}

// expectation consumes known bytes and yields none.
type expectation struct {
	r    io.Reader
	want []byte
}

func (e expectation) Read([]byte) (int, error) {
	got := make([]byte, len(e.want))
	if _, err := io.ReadFull(e.r, got); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	if !bytes.Equal(got, e.want) {
		return 0, ErrFraming
	}
	return 0, io.EOF
}
