package bundler_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestEveryMinorIsCompleteOnBothArchitectures(t *testing.T) {
	p := newProject(t, "")
	p.withInstallers("amd64", "arm64")
	for _, version := range []string{"v1.33.4", "v1.34.3", "v1.35.8", "v1.36.4", "v1.37.3"} {
		p.write("bundle.yaml", header+"kubernetes: "+version+"\nplatforms: [linux/amd64, linux/arm64]")
		check(t, p.up.Release(version))
		c := p.build().Contents
		for _, platform := range c.Platforms {
			check(t, c.Complete(platform, cluster.Roles()...))
			if part := c.For(platform, cluster.Etcd); len(part.Images) != 0 || len(part.Files) != 2 {
				t.Errorf("%s: an etcd node gets %d images and %d files, want etcd and the installer", version, len(part.Images), len(part.Files))
			}
		}
	}
	found := 0
	for r := tar.NewReader(bytes.NewReader(p.read("out.tar"))); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if arch, ok := map[string]string{"nodeinstall": "amd64", "nodeinstall-arm64": "arm64"}[h.Name]; ok {
			data, _ := io.ReadAll(r)
			if found++; h.Mode != 0o755 || !bytes.Equal(data, p.read("installers/nodeinstall-linux-"+arch)) {
				t.Errorf("%s is not the executable for %s", h.Name, arch)
			}
		}
	}
	if found != 2 {
		t.Errorf("the tar has %d installers, want 2", found)
	}
}

func TestProvidesReplacesCoreBinaries(t *testing.T) {
	p := newProject(t, "kubernetes: v1.36.4\nfiles: [{name: hyperkube, url: https://files.example.com/hyperkube, provides: [kubelet, kubectl]}]")
	check(t, p.up.Release("v1.36.4"))
	p.up.File("https://files.example.com/hyperkube", upstreamtest.Program("amd64", ""))
	p.lock()
	p.options.Installers = t.TempDir()
	wantError(t, p.tryBuild(), "found no nodeinstall-linux-amd64", "--installers")
	p.withInstallers("amd64")
	files := p.build().Contents.Files
	if got := p.up.Requests("/kubelet"); len(got) > 0 {
		t.Errorf("the kubelet was fetched: %v", got)
	}
	i := slices.IndexFunc(files, func(f archive.File) bool { return f.Name == "hyperkube" })
	if got := files[i].Links(); !slices.Equal(got, []string{"/usr/local/bin/kubelet", "/usr/local/bin/kubectl"}) {
		t.Errorf("links: %v", got)
	}
}

func mixedProject(t *testing.T) *project {
	p := newProject(t, "images: ["+app+":1, "+app+":2]\nfiles: [{name: tool, url: 'https://files.example.com/tool-{arch}'}]")
	p.up.Image(app+":1", "")
	p.up.Image(app+":2", "")
	p.up.File("https://files.example.com/tool-amd64", upstreamtest.Program("amd64", ""))
	return p
}

func TestBuildFetchesByDigestAndIsReproducible(t *testing.T) {
	first, second := mixedProject(t), mixedProject(t)
	first.build()
	second.up.Image(app+":1", "the tag has moved")
	second.write("images.lock", "\ufeff"+strings.ReplaceAll(string(first.read("images.lock")), "\n", "\r\n"))
	second.write("bundle.yaml", "# a comment\n"+string(first.read("bundle.yaml")))
	check(t, second.tryBuild())
	if !bytes.Equal(first.read("out.tar"), second.read("out.tar")) {
		t.Error("the archives differ")
	}
	if got := second.up.Requests("/manifests/1"); len(got) > 0 {
		t.Errorf("build asked for a tag: %v", got)
	}
}

func TestAllFailingArtifactsAreReportedTogether(t *testing.T) {
	p := mixedProject(t)
	p.lock()
	p.options.Cache = t.TempDir()
	p.up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/v2/" {
			next.ServeHTTP(w, r)
			return
		}
		http.NotFound(w, r)
	})
	wantError(t, p.tryBuild(), "image "+app+":1", "image "+app+":2", "file tool", "404")
	check(t, os.Remove(p.path("images.lock")))
	wantError(t, p.tryLock(), "image "+app+":1", "image "+app+":2", "file tool")
	if entries, _ := os.ReadDir(p.dir); len(entries) != 1 {
		t.Errorf("the failures left %v", entries)
	}
}

func TestOfflineNeedsOnlyTheCache(t *testing.T) {
	p := mixedProject(t)
	p.lock()
	p.options.Offline = true
	wantError(t, p.tryBuild(), app+":1", "--offline forbids")
	p.options.Offline = false
	want := p.build().Digest()
	p.up.Requests("")
	p.options.Offline = true
	if got := p.build().Digest(); got != want {
		t.Errorf("offline gave %s, want %s", got, want)
	}
	if got := p.up.Requests(""); len(got) > 0 {
		t.Errorf("offline made requests: %v", got)
	}
}

func TestDamagedCacheEntriesAreNeverUsed(t *testing.T) {
	p := mixedProject(t)
	p.build()
	want := p.read("out.tar")
	for _, folder := range []string{"blobs", "memos"} {
		entries, _ := filepath.Glob(filepath.Join(p.options.Cache, folder, "*"))
		if len(entries) == 0 {
			t.Fatalf("the cache has no %s", folder)
		}
		for _, entry := range entries {
			data, err := os.ReadFile(entry)
			check(t, err)
			data[len(data)*3/4] ^= 1
			check(t, os.WriteFile(entry, data, 0o600))
		}
		p.build()
		if !bytes.Equal(p.read("out.tar"), want) {
			t.Errorf("damaged %s changed the archive", folder)
		}
	}
}

func TestBuildsShareACache(t *testing.T) {
	p := mixedProject(t)
	p.lock()
	names := []string{"a.tar", "b.tar", "c.tar", "d.tar"}
	var builds sync.WaitGroup
	for _, name := range names {
		o := p.options
		o.Output, o.Progress = p.path(name), nil
		builds.Go(func() {
			if _, err := bundler.Build(t.Context(), o); err != nil {
				t.Error(err)
			}
		})
	}
	builds.Wait()
	p.build()
	for _, name := range names {
		if !bytes.Equal(p.read(name), p.read("out.tar")) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestInterruptedBuildKeepsTheOldArchiveAndResumes(t *testing.T) {
	p := mixedProject(t)
	layers := p.build().Contents.Images[1].Variants[0].Layers
	last := layers[len(layers)-1].Digest
	p.write("out.tar", "the previous archive")
	check(t, os.Remove(filepath.Join(p.options.Cache, "blobs", last.Encoded())))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	p.up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, last.String()) {
			next.ServeHTTP(w, r)
			return
		}
		interrupt()
		<-r.Context().Done()
	})
	if _, err := bundler.Build(ctx, p.options); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the interrupt", err)
	}
	if left, _ := filepath.Glob(p.path(".*")); len(left) > 0 || string(p.read("out.tar")) != "the previous archive" {
		t.Errorf("the interrupt changed the old archive, or left %v", left)
	}
	p.write(".out.tar.partial-1", "what a killed build leaves")
	p.up.SetFault(nil)
	p.up.Requests("")
	p.build()
	if got := p.up.Requests("/blobs/"); len(got) != 1 {
		t.Errorf("the second build fetched %v, want one blob", got)
	}
	if left, _ := filepath.Glob(p.path(".*")); len(left) > 0 {
		t.Errorf("the second build left %v", left)
	}
}

func TestDeltaFetchesAndCarriesOnlyWhatIsNew(t *testing.T) {
	p := mixedProject(t)
	base := p.build()
	p.up.Image(app+":3", "")
	p.write("bundle.yaml", header+"images: ["+app+":1, "+app+":3]")
	p.options.Since = p.options.Output
	p.lock()
	wantError(t, p.tryBuild(), "would replace its base")
	p.options.Output, p.options.Cache = p.path("delta.tar"), t.TempDir()
	p.up.Requests("")
	delta := p.build()
	if got := p.up.Requests("/blobs/"); len(got) != 3 {
		t.Errorf("fetched %v, want both configs and the new layer", got)
	}
	if delta.Base() != base.Contents.Digest() {
		t.Errorf("the base is %s, want %s", delta.Base(), base.Contents.Digest())
	}
	for _, blob := range delta.Contents.Blobs() {
		if delta.Carries(blob) == base.Carries(blob) {
			t.Errorf("blob %s is in both or in neither", blob.Digest)
		}
	}
}
