package bundler_test

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func TestShortDigestOnlyAndRepeatedNames(t *testing.T) {
	p := newProject(t, "")
	latest, pinned := p.up.Image("docker.io/library/nginx:latest", ""), p.up.Image(app+":1", "")
	p.up.Image(app+":1", "moved")
	p.write("bundle.yaml", header+"images: [nginx, docker.io/nginx:latest, "+app+"@"+pinned.String()+", "+app+":1@"+pinned.String()+"]")
	want := map[string]digest.Digest{"docker.io/library/nginx:latest": latest, app + "@" + pinned.String(): pinned, app + ":1": pinned}
	images := p.build().Contents.Images
	for _, image := range images {
		if image.Root.Digest != want[image.Name()] {
			t.Errorf("%s is %s, want %q", image.Name(), image.Root.Digest, want[image.Name()])
		}
	}
	if len(images) != len(want) {
		t.Errorf("got %d images, want %d", len(images), len(want))
	}
}

func TestAttestationsAndOtherPlatformsAreLeftOut(t *testing.T) {
	p := newProject(t, "platforms: [linux/arm64]\nimages: ["+app+":1]")
	p.up.Image(app+":1", "")
	got := p.build().Contents.Images[0].Variants[0].Layers[0].Digest
	if want := digest.FromBytes(upstreamtest.Gzip(upstreamtest.Layer("linux/arm64", 5000))); got != want {
		t.Errorf("the first layer is %s, want arm64's", got)
	}
	if blobs := p.up.Requests("/blobs/"); len(blobs) != 3 {
		t.Errorf("fetched %v, want one config and two layers", blobs)
	}
}

func TestDockerMediaTypesKeepTheirBytes(t *testing.T) {
	p := newProject(t, "images: ["+app+":list, "+app+":single]")
	m := p.up.Single(app, "linux/amd64", "")
	m.MediaType, m.Config.MediaType = string(types.DockerManifestSchema2), string(types.DockerConfigJSON)
	for i := range m.Layers {
		m.Layers[i].MediaType = string(types.DockerLayer)
	}
	single := p.up.Manifest(app, "single", m.MediaType, m)
	single.Platform = &ocispec.Platform{OS: "linux", Architecture: "amd64"}
	index := ocispec.Index{Versioned: m.Versioned, MediaType: string(types.DockerManifestList), Manifests: []ocispec.Descriptor{single}}
	list := p.up.Manifest(app, "list", index.MediaType, index)
	b := p.build()
	for i, want := range []ocispec.Descriptor{list, single} {
		if image := b.Contents.Images[i]; image.MediaType != want.MediaType || digest.FromBytes(p.blob(b, image.Root)) != want.Digest {
			t.Errorf("%s is a %s with the digest %s, want %v", image.Name(), image.MediaType, image.Root.Digest, want)
		}
	}
}

func TestUnusableImagesAreRefusedAtLock(t *testing.T) {
	for want, change := range map[string]func(*upstreamtest.Server, ocispec.Manifest) any{
		"schema 1": func(*upstreamtest.Server, ocispec.Manifest) any {
			return map[string]any{"schemaVersion": 1, "fsLayers": []any{}}
		},
		"foreign layer": func(_ *upstreamtest.Server, m ocispec.Manifest) any {
			m.Layers[0].MediaType = string(types.DockerForeignLayer)
			return m
		},
		"no linux/amd64, only: linux/arm64": func(up *upstreamtest.Server, _ ocispec.Manifest) any { return up.Single(app, "linux/arm64", "") },
		"no linux/amd64, only: linux/arm/v7": func(up *upstreamtest.Server, m ocispec.Manifest) any {
			d := up.Manifest(app, "", m.MediaType, m)
			d.Platform = &ocispec.Platform{OS: "linux", Architecture: "arm", Variant: "v7"}
			return ocispec.Index{Versioned: m.Versioned, Manifests: []ocispec.Descriptor{d}}
		},
		"not a container image": func(_ *upstreamtest.Server, m ocispec.Manifest) any {
			m.Config.MediaType = "application/vnd.cncf.helm.config.v1+json"
			return m
		},
		"not a SHA-256 digest": func(_ *upstreamtest.Server, m ocispec.Manifest) any {
			m.Layers[0].Digest = "sha256:../../elsewhere"
			return m
		},
		"limit of 4 MiB":                  func(*upstreamtest.Server, ocispec.Manifest) any { return make([]byte, 4<<20) },
		"something other than a manifest": func(*upstreamtest.Server, ocispec.Manifest) any { return "please log in" },
	} {
		t.Run(want, func(t *testing.T) {
			p := newProject(t, "images: ["+app+":1]")
			p.up.Manifest(app, "1", "", change(p.up, p.up.Single(app, "linux/amd64", "")))
			wantError(t, p.tryLock(), "image "+app+":1", want)
		})
	}
}

func TestWrongBytesFromARegistryFailTheBuild(t *testing.T) {
	p := newProject(t, "images: ["+app+":1]")
	m := p.up.Single(app, "linux/amd64", "")
	root := p.up.Manifest(app, "1", m.MediaType, m)
	p.lock()
	p.up.File("/v2/"+app+"/blobs/"+m.Layers[0].Digest.String(), upstreamtest.Noise("wrong", int(m.Layers[0].Size)))
	wantError(t, p.tryBuild(), "image "+app+":1", "expected "+m.Layers[0].Digest.String())
	p.options.Cache = t.TempDir()
	p.up.File("/v2/"+app+"/manifests/"+root.Digest.String(), []byte("{}"))
	wantError(t, p.tryBuild(), "image "+app+":1", "the registry sent one with the digest")
}
