package registry

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

func FuzzParseTarget(f *testing.F) {
	f.Add("/v2/library/nginx/manifests/1.27", "docker.io")
	f.Add("/v2/r.example.com:5000/manifests/blobs/blobs/sha256:"+strings.Repeat("a", 64), "")
	f.Add("/v2/index.docker.io/nginx/tags/list", "")
	f.Add("/v2/../a/manifests/..", "[::1]:5000")
	f.Fuzz(func(t *testing.T, path, ns string) {
		got, err := parseTarget(path, ns)
		if err != nil || !got.hasValidReference() {
			return
		}
		ref, err := imageref.Parse(got.String())
		if err != nil || ref.Repository != got.repository || ref.Version() != got.reference {
			t.Fatalf("%+v is not spelt as in a bundle: %+v, %v", got, ref, err)
		}
	})
}

func FuzzParseRange(f *testing.F) {
	for _, header := range []string{"bytes=0-", "bytes=-3", "bytes=-", "bytes=5-2", "bytes=1-99999999999999999999"} {
		f.Add(header, uint32(10))
	}
	f.Fuzz(func(t *testing.T, header string, size uint32) {
		part, ok := parseRange(header, int64(size))
		if ok && (part.start < 0 || part.length < 0 || part.start+part.length > int64(size)) {
			t.Fatalf("%+v is outside %d bytes", part, size)
		}
	})
}
