package bundles

import (
	"bytes"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

func TestAnImagesFileComesFromItsTopmostIntactLayer(t *testing.T) {
	s := New(disk.Local())
	s.Store.Dir = t.TempDir()
	layer := func(name, content string) archive.Blob {
		var tar bytes.Buffer
		must(0, filetar.Files{name: []byte(content)}.Pack(&tar))
		b := archive.Blob{Digest: digest.FromBytes(tar.Bytes()), Size: int64(tar.Len())}
		must(0, s.Store.Put(t.Context(), b.Digest, &tar))
		return b
	}
	layers := []archive.Blob{layer("flannel", "old"), layer("flannel", "new"), layer("other", "")}
	image := archive.Image{Repository: "plugin", Tag: "1", Variants: []archive.Variant{{Layers: layers}}}

	expect.Equal(t, "the file", "new", string(must(s.fileOf(t.Context(), image, "flannel"))))
	_, err := s.fileOf(t.Context(), image, "absent")
	expect.Error(t, err, "image plugin:1 has no file /absent")

	changed := bytes.Replace(must(s.Store.ReadFile(layers[1].Digest)), []byte("new"), []byte("bad"), 1)
	must(0, s.Store.Put(t.Context(), layers[1].Digest, bytes.NewReader(changed)))
	_, err = s.fileOf(t.Context(), image, "flannel")
	expect.Error(t, err, "the node's own copy is damaged")
}
