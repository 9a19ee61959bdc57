package bundler_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestPushAndPullGiveBackEveryFile(t *testing.T) {
	p := mixedProject(t)
	pair, err := bundler.Keygen(p.path("release"), nil)
	check(t, err)
	p.options.Key = pair.Private
	b, site := p.build(), upstreamtest.New(t)
	var uploads atomic.Int32
	site.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && uploads.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
	pushed, err := bundler.Push(t.Context(), b, site.Host()+"/bundles/test:1", bundler.PushOptions{})
	check(t, err)
	site.Requests("")
	remote, err := archive.Open(t.Context(), pushed.Name+"@"+pushed.Digest.String(), archive.Network{})
	check(t, err)
	if got := site.Requests("/blobs/"); len(got) != 2 {
		t.Errorf("opening fetched %v, want only the contents and the lock", got)
	}
	check(t, bundler.CheckSignature(remote, pair.Public))
	check(t, os.Mkdir(p.path("pulled"), 0o755))
	_, err = bundler.Save(t.Context(), remote, bundler.Destination{Output: p.path("pulled/out.tar")}, nil)
	check(t, err)
	for _, name := range []string{"out.tar", "out.tar.sha256", "out.tar.sha256.sig"} {
		if !bytes.Equal(p.read(name), p.read("pulled/"+name)) {
			t.Errorf("%s differs", name)
		}
	}
	_, err = bundler.Push(t.Context(), b, site.Host()+"/bundles/test:2", bundler.PushOptions{})
	if got := site.Requests("PATCH"); err != nil || len(got) > 0 {
		t.Errorf("a second push uploaded %v: %v", got, err)
	}
}

func TestPushImages(t *testing.T) {
	for spec, platforms := range map[string]int{"": 0, "platforms: [linux/amd64, linux/arm64]": 2, "wholeImages: true": 3} {
		p, site := newProject(t, spec+"\nimages: ["+app+":1]"), upstreamtest.New(t)
		upstream := p.up.Image(app+":1", "")
		b := p.build()
		pushed, err := bundler.PushImages(t.Context(), b, site.Host()+"/mirror", bundler.PushOptions{})
		check(t, err)
		client, err := fetch.New(fetch.Options{})
		check(t, err)
		data, err := client.Manifest(t.Context(), site.Host()+"/mirror/app", "1")
		check(t, err)
		var index ocispec.Index
		check(t, json.Unmarshal(data, &index))
		got, whole := digest.FromBytes(data), strings.HasPrefix(spec, "whole")
		if len(index.Manifests) != platforms || pushed[0].Digest != got || whole != (got == upstream) || whole != (pushed[0].Upstream == "") {
			t.Errorf("with %q, the tag names %s, reported as %+v", spec, data, pushed)
		}
		if rest := b.Contents.For("linux/amd64", cluster.Worker).Images[0].Rest; len(rest) > 0 {
			t.Errorf("with %q, a node is given other platforms' blobs", spec)
		}
		// The site's registry now serves as a mirror, with each platform's upstream digest.
		again := newProject(t, spec+"\nimages: ["+app+":1]")
		again.options.Mirrors = []string{"registry.example.com=" + site.Host() + "/mirror"}
		for i, v := range again.build().Contents.Images[0].Variants {
			if want := b.Contents.Images[0].Variants[i].Manifests[1]; v.Manifests[len(v.Manifests)-1] != want {
				t.Errorf("with %q, %s is %v, want %v", spec, v.Platform, v.Manifests, want)
			}
		}
	}
}

func TestPushImagesRefusesCollisions(t *testing.T) {
	p := newProject(t, "images: ["+app+":1, ghcr.io/app:1]")
	p.up.Image(app+":1", "")
	p.up.Image("ghcr.io/app:1", "")
	_, err := bundler.PushImages(t.Context(), p.build(), p.up.Host(), bundler.PushOptions{})
	wantError(t, err, "would both become "+p.up.Host()+"/app:1")
}
