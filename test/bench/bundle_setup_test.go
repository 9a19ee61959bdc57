//go:build bench

package bench

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/bundler/upload"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/test/lab"
)

func startUpstream(b *testing.B) *lab.Upstream {
	up, err := lab.StartUpstream(b.Context(), io.Discard)
	check(b, err)
	b.Cleanup(func() { check(b, up.Close()) })
	return up
}

// pushImages fills a registry with ten images of three layers, which share
// nothing and do not compress, and returns their names there.
func pushImages(b *testing.B, registry string, total int64) (names []string) {
	client, err := fetch.New(fetch.Options{})
	check(b, err)
	for i := range 10 {
		name := fmt.Sprintf("bench/%d/%d", total, i)
		repository, err := upload.Open(b.Context(), client, registry+"/"+name)
		check(b, err)
		push := func(mediaType string, size int64, open func() io.Reader) ocispec.Descriptor {
			d, err := digest.FromReader(open())
			check(b, err)
			check(b, repository.Blob(b.Context(), d, size, func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }))
			return ocispec.Descriptor{MediaType: mediaType, Digest: d, Size: size}
		}
		m := ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest}
		m.SchemaVersion = 2
		image := ocispec.Image{Author: name, Platform: ocispec.Platform{OS: "linux", Architecture: "amd64"}}
		for _, percent := range []int64{20, 75, 5} {
			size := total / 10 * percent / 100 &^ 511 // A tar is made of blocks of 512 bytes.
			open := func() io.Reader { return noiseTar(fmt.Sprint(name, percent), size) }
			layer := push(ocispec.MediaTypeImageLayer, size, open)
			m.Layers = append(m.Layers, layer)
			image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.Digest)
		}
		config, err := json.Marshal(image)
		check(b, err)
		m.Config = push(ocispec.MediaTypeImageConfig, int64(len(config)), func() io.Reader { return bytes.NewReader(config) })
		data, err := json.Marshal(m)
		check(b, err)
		check(b, repository.Manifest(b.Context(), "1", m.MediaType, data))
		names = append(names, name+":1")
	}
	return names
}

// noiseTar streams a tar of an exact size, whose one file depends only on the seed.
func noiseTar(seed string, size int64) io.Reader {
	var header bytes.Buffer
	_ = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "data", Size: size - 512}) // A buffer cannot fail.
	return io.LimitReader(io.MultiReader(&header, rand.NewChaCha8(sha256.Sum256([]byte(seed)))), size)
}

// distant puts a registry behind a delay for each request and a rate cap for each connection.
func distant(b *testing.B, registry string, delay time.Duration, bytesPerSecond int) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		proxy.ServeHTTP(&capped{ResponseWriter: w, rate: bytesPerSecond, due: time.Now()}, r)
	}))
	b.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

type capped struct {
	http.ResponseWriter
	rate int
	due  time.Time
}

func (c *capped) Write(p []byte) (int, error) {
	c.due = c.due.Add(time.Duration(len(p)) * time.Second / time.Duration(c.rate))
	time.Sleep(time.Until(c.due))
	return c.ResponseWriter.Write(p)
}

// project is a folder with a locked spec.
type project struct {
	b       *testing.B
	dir     string
	mirrors []string
}

func newProject(b *testing.B, spec string, mirrors ...string) project {
	p := project{b: b, dir: b.TempDir()}
	for _, mirror := range mirrors {
		p.mirrors = append(p.mirrors, "--mirror", mirror)
	}
	check(b, os.WriteFile(filepath.Join(p.dir, "bundle.yaml"), []byte(spec), 0o644))
	p.bundle("lock", "--cache", "cache")
	return p
}

func imageProject(b *testing.B, registry string, names []string) project {
	const upstream = "registry.example.com"
	spec := "apiVersion: kubeferry/v1\nkind: Bundle\nname: bench\nimages: [" + upstream + "/" + strings.Join(names, ", "+upstream+"/") + "]"
	return newProject(b, spec, upstream+"="+registry)
}

func (p project) bundle(args ...string) sample {
	program, err := filepath.Abs("../../bin/bundle")
	check(p.b, err)
	return measure(p.b, p.dir, slices.Concat([]string{program}, args, p.mirrors)...)
}

// remove also waits for the disk, so that no run pays for the one before.
func (p project) remove(names ...string) {
	for _, name := range names {
		check(p.b, os.RemoveAll(filepath.Join(p.dir, name)))
	}
	measure(p.b, p.dir, "sync", "--file-system", ".")
}

func (p project) coldBuild() sample {
	p.remove("cache", "out.tar", "layout")
	return p.bundle("build", "--cache", "cache", "-o", "out.tar")
}
