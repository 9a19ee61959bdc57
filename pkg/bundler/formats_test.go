package bundler_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// The samples are as release 0.1.0 wrote them. They are never regenerated.
const (
	samples = "../../testdata/formats/bundle-v1/"

	notesURL      = "https://files.example.com/notes"
	webURL        = "https://files.example.com/web.yaml"
	notesSum      = "444e0fffbd825e9610ff5b199485707a0c895339ae80c15cc8a8aee41b106fda"
	objectsDigest = "sha256:e627f803e5fcf94ac6a9ef84c9acb2913e0b6099b6294e14d0e87f44ab6158dc"
	appContents   = "sha256:fb8e8323334b475088e68f333e9a3f63b4f3ab2197fd1f76db3803c9820efac0"
)

func blobOf(sum string, size int64) archive.Blob {
	return archive.Blob{Digest: digest.Digest("sha256:" + sum), Size: size}
}

var (
	sampleRoot1 = blobOf("2f09ba6667ecc4ba82def8498740b7536a07065a2ca37697b16372a8cbedbb74", 1034)
	sampleRoot2 = blobOf("93a78275c3035d1bfd17b020cec9b21f7ba4ea35bcbdf02be741f66c8bc731ab", 1034)
	sampleLayer = blobOf("9bb47775e482582162ef6edf4e3a5abc4347afa98f1d3ef40490654a3f796cb6", 5000)

	sampleImage1 = archive.Image{
		Repository: app, Tag: "1", Roles: []cluster.Role{"control-plane", "worker"},
		Root: sampleRoot1, MediaType: "application/vnd.oci.image.index.v1+json",
		Variants: []archive.Variant{{
			Platform: "linux/amd64",
			Manifests: []archive.Blob{
				sampleRoot1, blobOf("abd3e563a136587e88db84ad3167f7ea281e2957bf0ae459f71389bb8e0e172f", 705),
			},
			Config: blobOf("927dadbb820a50e16683ab3937e4367a21356b174ec1c6550d278d4f19c85b87", 124),
			Layers: []archive.Blob{
				sampleLayer, blobOf("17dd13cbb97695588862093bc27cee2331812a4066811c5e58834fdb08f04679", 20000),
			},
		}},
	}
	sampleImage2 = archive.Image{
		Repository: app, Tag: "2", Roles: []cluster.Role{"worker"},
		Root: sampleRoot2, MediaType: "application/vnd.oci.image.index.v1+json",
		Variants: []archive.Variant{{
			Platform: "linux/amd64",
			Manifests: []archive.Blob{
				sampleRoot2, blobOf("1b977ea4e6c462e39123f77f32ad4e3a48cd3588d0215e9fbb9928156c36bdde", 705),
			},
			Config: blobOf("4a582bba21efd1e79eec47a500a2d8c098d695d991fc03315ed1762238c7b197", 124),
			Layers: []archive.Blob{
				sampleLayer, blobOf("e721136e9350e891b98dc5f269034bc0edf5872ac3432cf7194019d37563fe9c", 20000),
			},
		}},
	}
)

func sampleContents(images ...archive.Image) *archive.Contents {
	return &archive.Contents{
		Name: "test", Kubeferry: "0.1.0", Platforms: []string{"linux/amd64"}, Images: images,
		Files: []archive.File{{
			Name: "notes", Platform: "linux/amd64", Roles: []cluster.Role{"etcd", "control-plane", "worker"},
			Source: notesURL, SHA256: notesSum,
			Entries: []archive.Entry{{
				Path: "/etc/notes", Mode: 0o644, Content: blobOf(notesSum, 6),
				Stored: blobOf("6eb0975b8dfff38a831225802226dded0dd4932234f74354756ec162c3f13671", 19),
			}},
			Manifest: blobOf("71e1f7c87ef89c7482bd5efb7f0fc666d8fda9b54ce1d106200f883d613dbe65", 590),
		}},
		Addons: []archive.Addon{{
			Name: "web", Namespace: "shop", Objects: archive.Blob{Digest: objectsDigest, Size: 311},
			Manifest: blobOf("0c83b40a3047c5634b5f07268e96f34acadc0dfb1656fdc9293a8f9272e10eec", 477),
		}},
	}
}

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheReleasedSpecMeansTheSame(t *testing.T) {
	got, err := spec.Load(samples + "bundle.yaml")
	check(t, err)
	wantEqual(t, &spec.Spec{
		APIVersion: "kubeferry/v1", Kind: "Bundle", Name: "test", Platforms: []string{"linux/amd64"},
		Images: []spec.Image{{Ref: app + ":2", Roles: []cluster.Role{"worker"}}},
		Files: []spec.File{{
			Name: "notes", Source: spec.Source{URL: notesURL}, Install: "/etc/notes", Mode: "0644",
			Roles: []cluster.Role{"etcd", "control-plane", "worker"},
		}},
		Addons: []spec.Addon{{
			Name: "web", Namespace: "shop", Manifests: []string{webURL},
			Patches: []spec.Patch{{
				Target: spec.Target{Kind: "Deployment", Name: "web"},
				Merge:  map[string]any{"spec": map[string]any{"replicas": 2.0}},
			}, {
				Target: spec.Target{Kind: "Deployment"},
				JSON:   []spec.Operation{{Op: "add", Path: "/spec/template/spec/containers/0/args/-", Value: "--verbose"}},
			}},
		}},
	}, got)
}

func TestTheReleasedLockMeansTheSame(t *testing.T) {
	got, err := lock.Load(samples + "images.lock")
	check(t, err)
	wantEqual(t, &lock.Lock{
		APIVersion: "kubeferry/v1", Kind: "Lock",
		Spec:   "sha256:3182e3b011c093a2fcae5797dd9ba6a8554e92e12825ef194143e30c2cf42749",
		Images: []lock.Image{{Name: app + ":1", Digest: sampleRoot1.Digest}, {Name: app + ":2", Digest: sampleRoot2.Digest}},
		Files:  []lock.File{{Name: "notes", Source: notesURL, SHA256: map[string]string{"linux/amd64": notesSum}}},
		Addons: []lock.Addon{{
			Name: "web", Objects: objectsDigest,
			Downloads: []lock.Download{{
				Source: webURL, Digest: "sha256:ba010bf5cffa1e0c07807644dbda7847fb9c263ffb1c286a10d2fdb02830345f",
			}},
		}},
	}, got)
}

func TestTheReleasedArchivesMeanTheSame(t *testing.T) {
	full, err := archive.Open(t.Context(), samples+"app.tar", archive.Network{})
	check(t, err)
	wantEqual(t, sampleContents(sampleImage1), full.Contents)
	wantEqual(t, appContents, full.Contents.Digest())
	wantEqual(t, "", full.Base())

	delta, err := archive.Open(t.Context(), samples+"delta.tar.001", archive.Network{})
	check(t, err)
	wantEqual(t, sampleContents(sampleImage2, sampleImage1), delta.Contents)
	wantEqual(t, appContents, delta.Base())
	if delta.Carries(sampleLayer) || !delta.Carries(sampleRoot2) {
		t.Error("the delta does not carry exactly what its base lacks")
	}
}

func TestTheReleasedLockStillBuilds(t *testing.T) {
	p := newProject(t, "")
	for _, name := range []string{"bundle.yaml", "images.lock"} {
		text, err := os.ReadFile(samples + name)
		check(t, err)
		p.write(name, string(text))
	}
	want := sampleContents(sampleImage2, sampleImage1)
	// The sample's images have noise for layers, which a build refuses. Sound ones take their pins.
	for i, image := range want.Images {
		sound := p.up.Image(image.Name(), "")
		p.write("images.lock", strings.Replace(string(p.read("images.lock")), image.Root.Digest.String(), sound.String(), 1))
		want.Images[i].Root.Digest = sound
	}
	p.up.File(notesURL, []byte("notes\n"))
	p.up.File(webURL, []byte(deployment))
	check(t, p.tryBuild())
	built, err := archive.Open(t.Context(), p.options.Output, archive.Network{})
	check(t, err)
	want.Kubeferry = version.Number
	for i, image := range built.Contents.Images {
		want.Images[i].Variants = image.Variants // They follow from the root.
	}
	wantEqual(t, want, built.Contents)
}

func TestTheSampleWithPackagesMeansTheSame(t *testing.T) {
	const (
		folder  = "../../testdata/formats/bundle-v2/"
		library = "bf6487b3900a72524db53ff57d4e29c4d6455ba9f3164d545e7b702d44f04767"
		tool    = "8f55a7e45e556e8da247efa477a73ce58745639d25b8857fb8c000d1cafa5fa0"
	)
	workers := []cluster.Role{"worker"}
	want := []archive.Package{{
		Name: "library", Version: "1.0-1", Architecture: "amd64", OS: "debian-99", Platform: "linux/amd64", Roles: workers,
		Dependency: true, Source: repositoryURL + "/library_1.0-1_amd64.deb", File: blobOf(library, 480),
	}, {
		Name: "tool", Version: "1.0-1", Architecture: "all", OS: "debian-99", Platform: "linux/amd64", Roles: workers,
		Source: repositoryURL + "/tool_1.0-1_all.deb", File: blobOf(tool, 478),
	}}
	stored, err := archive.Open(t.Context(), folder+"packages.tar", archive.Network{})
	check(t, err)
	check(t, stored.Verify(t.Context(), nil))
	wantEqual(t, want, stored.Contents.Packages)

	p := newProject(t, "")
	for _, name := range []string{"bundle.yaml", "images.lock"} {
		text, err := os.ReadFile(folder + name)
		check(t, err)
		p.write(name, string(text))
	}
	for _, one := range want {
		p.up.File(one.Source, p.blob(stored, one.File))
	}
	wantEqual(t, want, p.build().Contents.Packages)
}
