package archive

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v\nwant one with %q", err, text)
		}
	}
}

// store holds made-up blobs.
type store map[Blob][]byte

func (s store) add(seed string, size int) Blob {
	data := upstreamtest.Noise(seed, size)
	s[blobOf(data)] = data
	return blobOf(data)
}

func (s store) open(_ context.Context, b Blob) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s[b])), nil
}

// contents has an installer, an add-on, and a worker's image for each layer size.
func (s store) contents(sizes ...int) Contents {
	installer := s.add("installer", 700)
	c := Contents{
		Name: "test", Platforms: []string{"linux/amd64"},
		Files: []File{{
			Name: "nodeinstall", Platform: "linux/amd64", Roles: cluster.Roles(), SHA256: installer.Digest.Encoded(),
			Entries: []Entry{{Path: "/usr/local/bin/nodeinstall", Mode: 0o755, Content: installer, Stored: installer}},
		}},
		Addons: []Addon{{Name: "web", Namespace: "default", Objects: s.add("objects", 100)}},
	}
	for i, size := range sizes {
		tag := fmt.Sprint(i)
		root := s.add("manifest"+tag, 200)
		c.Images = append(c.Images, Image{
			Repository: "registry.example.com/app", Tag: tag, Roles: []cluster.Role{cluster.Worker}, Root: root, MediaType: ocispec.MediaTypeImageManifest,
			Variants: []Variant{{Platform: "linux/amd64", Manifests: []Blob{root}, Config: s.add("config", 50), Layers: []Blob{s.add(tag, size)}}},
		})
	}
	return c
}

func sample(t testing.TB, sizes ...int) *Bundle {
	s := store{}
	b, err := New(s.contents(sizes...), []byte("a lock"), s.open)
	check(t, err)
	return b
}

func tarOf(t testing.TB, b *Bundle) []byte {
	var out bytes.Buffer
	check(t, b.Stream(t.Context(), &out, func(Blob) bool { return true }))
	return out.Bytes()
}

// memory is a volume.Medium of one file, whatever its name.
type memory struct{ data *[]byte }

func (m memory) Size(context.Context, string) (int64, error) { return int64(len(*m.data)), nil }

func (m memory) Get(_ context.Context, _ string, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(*m.data), offset, length)), nil
}

func verifyBytes(ctx context.Context, data []byte) (*Bundle, error) {
	b, err := openTar(ctx, memory{&data}, "k8s.tar")
	if err != nil {
		return nil, err
	}
	return b, b.Verify(ctx, nil)
}

func verifyFile(ctx context.Context, name string) error {
	b, err := Open(ctx, name, Network{})
	if err != nil {
		return err
	}
	return b.Verify(ctx, nil)
}
