package record

import (
	"bytes"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
)

func blobOf(text string) archive.Blob {
	return archive.Blob{Digest: digest.FromString(text), Size: int64(len(text))}
}

func program(name, version string) archive.File {
	content := blobOf(name + version)
	return archive.File{
		Name:     name,
		Version:  version,
		Core:     true,
		Platform: "linux/amd64",
		SHA256:   content.Digest.Encoded(),
		Entries:  []archive.Entry{{Path: "/usr/local/bin/" + name, Mode: 0o755, Content: content, Stored: content}},
	}
}

func image(name, tag, component string) archive.Image {
	root := blobOf(name + tag)
	return archive.Image{
		Repository: "example.com/" + name,
		Tag:        tag,
		Component:  component,
		Root:       root,
		Variants:   []archive.Variant{{Platform: "linux/amd64", Manifests: []archive.Blob{root}, Config: blobOf("{}")}},
	}
}

// sampleContents are those of the bundle that the sample record names.
func sampleContents() archive.Contents {
	return archive.Contents{
		Name:       "sample",
		Kubeferry:  "0.1.0",
		Kubernetes: "v1.34.3",
		Platforms:  []string{"linux/amd64"},
		Images:     []archive.Image{image("kube-apiserver", "v1.34.3", "kube-apiserver"), image("shop", "v1", "")},
		Files: []archive.File{
			program("etcd", "v3.6.14"), program("containerd", "v2.1.5"), program("nodeinstall", "0.1.0"),
		},
	}
}

// releaseOf stores a bundle's description as a node does, and describes it.
func releaseOf(t *testing.T, contents archive.Contents) Release {
	t.Helper()
	b := must(archive.New(contents, nil, nil))
	set := bundles.New(disk.Local())
	set.Store.Dir = t.TempDir()
	root, documents := b.Description()
	for _, data := range append(documents, root) {
		expect.Error(t, set.Store.Put(t.Context(), digest.FromBytes(data), bytes.NewReader(data)), "")
	}
	expect.Error(t, set.Load(t.Context(), b.Digest()), "")
	return ReleaseOf(set, b.Digest())
}

func TestANewNodeMustShareTheClustersCore(t *testing.T) {
	const refusal = "the cluster runs another bundle"
	running := releaseOf(t, sampleContents())
	for name, c := range map[string]struct {
		edit func(*archive.Contents)
		want string
	}{
		"another Kubernetes":  {func(c *archive.Contents) { c.Kubernetes = "v1.34.4" }, refusal},
		"another etcd":        {func(c *archive.Contents) { c.Files[0] = program("etcd", "v3.7.0") }, refusal},
		"another containerd":  {func(c *archive.Contents) { c.Files[1] = program("containerd", "v2.2.0") }, refusal},
		"another core image":  {func(c *archive.Contents) { c.Images[0] = image("api", "v2", "kube-apiserver") }, refusal},
		"another installer":   {func(c *archive.Contents) { c.Files[2] = program("nodeinstall", "0.2.0") }, ""},
		"another application": {func(c *archive.Contents) { c.Images[1] = image("shop", "v2", "") }, ""},
		"another platform too": {func(c *archive.Contents) {
			c.Platforms = append(c.Platforms, "linux/arm64")
			for _, f := range c.Files {
				f.Platform = "linux/arm64"
				c.Files = append(c.Files, f)
			}
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			contents := sampleContents()
			c.edit(&contents)
			expect.Error(t, running.Admits(releaseOf(t, contents)), c.want)
		})
	}
}

func TestAClusterWithNoReleaseAdmitsAny(t *testing.T) {
	expect.Error(t, Release{}.Admits(releaseOf(t, sampleContents())), "")
}
