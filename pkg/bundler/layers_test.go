package bundler_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

const (
	tarType  = ocispec.MediaTypeImageLayer
	gzipType = ocispec.MediaTypeImageLayerGzip
)

var (
	plainLayer = upstreamtest.Layer("", 20_000)
	gzipLayer  = upstreamtest.Gzip(plainLayer)
	zstdLayer  = zstd.EncodeTo(nil, plainLayer)
)

// oneLayer is an image, with the contents that its config's diff IDs stand for.
type oneLayer struct {
	mediaType string
	data      []byte
	diffs     [][]byte
}

func ofTar(mediaType string, data []byte) oneLayer {
	return oneLayer{mediaType, data, [][]byte{plainLayer}}
}

func ofItself(mediaType string, data []byte) oneLayer {
	return oneLayer{mediaType, data, [][]byte{data}}
}

// project serves the image under an index, with attachments after its layer.
func (l oneLayer) project(t *testing.T, attachmentTypes ...string) *project {
	p := newProject(t, "images: ["+app+":1]")
	config := ocispec.Image{Platform: ocispec.Platform{OS: "linux", Architecture: "amd64"}}
	for _, diff := range l.diffs {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest.FromBytes(diff))
	}
	data, err := json.Marshal(config)
	check(t, err)
	m := p.up.Single(app, "linux/amd64", "")
	m.Config = p.up.Blob(app, ocispec.MediaTypeImageConfig, data)
	m.Layers = []ocispec.Descriptor{p.up.Blob(app, l.mediaType, l.data)}
	for _, mediaType := range attachmentTypes {
		m.Layers = append(m.Layers, p.up.Blob(app, mediaType, []byte("{}")))
	}
	entry := p.up.Manifest(app, "", m.MediaType, m)
	entry.Platform = &config.Platform
	p.up.Manifest(app, "1", "", ocispec.Index{Versioned: m.Versioned, Manifests: []ocispec.Descriptor{entry}})
	return p
}

func TestLayersThatLockRefuses(t *testing.T) {
	for want, l := range map[string]oneLayer{
		`has the type "application/octet-stream"`:  ofTar("application/octet-stream", gzipLayer),
		`+gzip+encrypted"`:                         ofTar(gzipType+"+encrypted", gzipLayer),
		`has the type "application/wasm"`:          {"application/wasm", []byte("x"), nil},
		"1 layers, and its config has 0 diff_ids":  {gzipType, gzipLayer, nil},
		"1 layers, and its config has 2 diff_ids":  {gzipType, gzipLayer, [][]byte{plainLayer, plainLayer}},
		"an uncompressed tar, but the diff ID sha": ofTar(tarType, gzipLayer),
	} {
		p := l.project(t)
		wantError(t, p.tryLock(), "image "+app+":1", "containerd cannot unpack it", want)
		if got := p.up.Requests(digest.FromBytes(l.data).String()); len(got) > 0 {
			t.Errorf("lock fetched a layer: %v", got)
		}
	}
}

func TestLayersThatBuildRefuses(t *testing.T) {
	for _, c := range []struct {
		oneLayer
		want string
	}{
		{ofItself(tarType, gzipLayer), "but holds gzip data"},
		{ofItself(tarType, zstdLayer), "but holds zstd data"},
		{ofItself(gzipType, gzipLayer), "is that of its gzip data"},
		{ofItself(tarType, upstreamtest.Noise("", 9000)), "is not a tar"},
		{ofTar(gzipType, []byte("<html>")), "is not a tar"},
		{ofTar(gzipType, upstreamtest.Gzip(gzipLayer)), "is not a tar"},
		{ofTar(gzipType, gzipLayer[:20]), "is not a tar"},
		{ofTar(gzipType, upstreamtest.Layer("other", 10)), "is an uncompressed tar, but has the diff ID"},
	} {
		p := c.project(t)
		p.lock()
		for range 2 { // The second build has the layer in its cache.
			wantError(t, p.tryBuild(), "image "+app+":1", "containerd cannot unpack it", c.want)
		}
		if _, err := os.Stat(p.options.Output); err == nil {
			t.Errorf("%s: an archive was written", c.want)
		}
	}
}

// containerd finds the compression of all but the plain OCI type by itself.
func TestLayersThatContainerdUnpacks(t *testing.T) {
	for name, l := range map[string]oneLayer{
		"plain":          ofTar(tarType, plainLayer),
		"zstd":           ofTar(ocispec.MediaTypeImageLayerZstd, zstdLayer),
		"plain as gzip":  ofTar(gzipType, plainLayer),
		"zstd as gzip":   ofTar(string(types.DockerLayer), zstdLayer),
		"gzip as Docker": ofTar(string(types.DockerUncompressedLayer), gzipLayer),
		"no bytes":       ofItself(gzipType, nil),
		"no files":       {gzipType, upstreamtest.Gzip(make([]byte, 1024)), [][]byte{make([]byte, 1024)}},
		"empty gzip":     {gzipType, upstreamtest.Gzip(nil), [][]byte{nil}},
	} {
		t.Run(name, func(t *testing.T) {
			p := l.project(t, "application/vnd.in-toto+json")
			b := p.build()
			if got := p.blob(b, b.Contents.Images[0].Variants[0].Layers[0]); !bytes.Equal(got, l.data) {
				t.Errorf("the layer has %d bytes that are not upstream's", len(got))
			}
		})
	}
}
