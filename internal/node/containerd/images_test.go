package containerd

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
)

func TestAnImageMustBeUnpackedAndMayLackItsLayers(t *testing.T) {
	const table = `REF         TYPE     DIGEST    STATUS           SIZE                UNPACKED
whole:1     manifest sha256:01 complete (2/2)   1.2 MiB/1.2 MiB     true
discarded:1 manifest sha256:02 incomplete (1/2) 512.0 B/1.2 MiB     true
packed:1    manifest sha256:03 complete (2/2)   1.2 MiB/1.2 MiB     false
broken:1    manifest sha256:04 error            -                   false
`
	for _, test := range []struct {
		name       string
		keepLayers bool
		want       string
	}{
		{"whole:1", true, ""},
		{"discarded:1", false, ""},
		{"discarded:1", true, "lacks its compressed layers"},
		{"packed:1", false, "is not unpacked"},
		{"broken:1", false, "is not unpacked"},
		{"whole", false, "is not unpacked"},
	} {
		expect.Error(t, Image{Names: []string{test.name}, KeepLayers: test.keepLayers}.faultIn(table), test.want)
	}
}
