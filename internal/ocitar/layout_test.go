package ocitar

import (
	"archive/tar"
	"bytes"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestHeadersHoldSizesPastUSTAR(t *testing.T) {
	for _, size := range []int64{0, 8<<30 - 1, 8 << 30, 1 << 40} {
		l := Plan([]byte("{}"), []Blob{{Digest: digest.FromString("a")}, {Digest: digest.FromString("b"), Size: size}})
		h, err := tar.NewReader(bytes.NewReader(l.Frames[1].Before)).Next()
		if err != nil || h.Size != size || l.Size%block != 0 {
			t.Errorf("size %d: got the header %+v, %v, in a tar of %d bytes", size, h, err, l.Size)
		}
	}
}
