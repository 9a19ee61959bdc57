package archive

import (
	"io/fs"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Contents lists everything in a bundle. A delta has the contents of the full
// bundle, though it carries fewer blobs.
type Contents struct {
	Name string `json:"name"`
	// Kubeferry is the version that built the bundle.
	Kubeferry string `json:"kubeferry"`
	// Kubernetes is empty for an application-only bundle.
	Kubernetes string   `json:"kubernetes,omitempty"`
	Platforms  []string `json:"platforms"`
	Images     []Image  `json:"images,omitempty"`
	Files      []File   `json:"files,omitempty"`
	// Addons are in the order in which they are applied.
	Addons   []Addon   `json:"addons,omitempty"`
	Packages []Package `json:"packages,omitempty"`
	// Extras are the catalog's optional components that it has. Their images are among the core ones.
	Extras []string `json:"extras,omitempty"`
}

// Blob names bytes.
type Blob struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
}

// Image is a container image, with its upstream bytes.
type Image struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag,omitempty"`
	// Component is the core component that the image is, if any.
	Component string         `json:"component,omitempty"`
	Roles     []cluster.Role `json:"roles"`
	// Root, of type MediaType, is what the lock pins: an index or a manifest.
	Root      Blob      `json:"root"`
	MediaType string    `json:"mediaType"`
	Variants  []Variant `json:"variants"`
	// Rest is everything else under Root, if the spec asked for whole images.
	// It is for registries; no node needs it.
	Rest []Blob `json:"rest,omitempty"`
}

// Variant is an image for one platform.
type Variant struct {
	Platform string `json:"platform"`
	// Manifests leads from the image's root to this platform's manifest.
	Manifests []Blob `json:"manifests"`
	Config    Blob   `json:"config"`
	Layers    []Blob `json:"layers"`
}

// File is what one download installs on one platform.
type File struct {
	Name     string         `json:"name"`
	Version  string         `json:"version,omitempty"`
	Core     bool           `json:"core,omitempty"`
	Platform string         `json:"platform"`
	Roles    []cluster.Role `json:"roles"`
	// Source and SHA256 are those of the download as upstream publishes it.
	Source   string   `json:"source,omitempty"`
	SHA256   string   `json:"sha256"`
	Provides []string `json:"provides,omitempty"`
	Entries  []Entry  `json:"entries"`
	// Manifest is the OCI artifact that holds the entries. New fills it in.
	Manifest Blob `json:"manifest"`
}

// Entry is one file on a node.
type Entry struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	// Content is the file as installed, and Stored the blob that holds it:
	// the same bytes, or those bytes compressed with zstd.
	Content Blob `json:"content"`
	Stored  Blob `json:"stored"`
}

// Addon is a set of Kubernetes objects, which control-plane nodes apply.
type Addon struct {
	Name string `json:"name"`
	// Version is the chart's, if the add-on came from one.
	Version string `json:"version,omitempty"`
	// Namespace is the default for namespaced objects that name none.
	Namespace string `json:"namespace"`
	// Helm is true for an add-on that becomes a Helm release on site.
	Helm bool `json:"helm,omitempty"`
	// Objects is a JSON array of the rendered and patched objects, in apply
	// order. With Helm, it is a JSON object of the chart, its values and its patches.
	Objects Blob `json:"objects"`
	// Manifest is the OCI artifact that holds the objects. New fills it in.
	Manifest Blob `json:"manifest"`
}

// Name returns repository:tag, or the name by digest if there is no tag.
func (i Image) Name() string {
	if i.Tag == "" {
		return i.NameByDigest()
	}
	return i.Repository + ":" + i.Tag
}

// NameByDigest returns repository@digest.
func (i Image) NameByDigest() string { return i.Repository + "@" + i.Root.Digest.String() }

// Artifact is what images, files, add-ons and packages have in common.
type Artifact struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Digest is the upstream one.
	Digest   digest.Digest  `json:"digest"`
	Platform string         `json:"platform"`
	Roles    []cluster.Role `json:"roles"`
	// Size is that of its blobs, some of which it may share with others.
	Size  int64  `json:"size"`
	Blobs []Blob `json:"-"`
}

// otherPlatforms is the Platform of the Artifact that holds an image's Rest.
const otherPlatforms = "others"

// Artifacts lists everything, once for each platform.
func (c *Contents) Artifacts() []Artifact {
	var all []Artifact
	add := func(a Artifact, blobs ...Blob) {
		for _, b := range blobs {
			a.Size += b.Size
		}
		a.Blobs = blobs
		all = append(all, a)
	}
	for _, f := range c.Files {
		blobs := []Blob{f.Manifest}
		for _, e := range f.Entries {
			blobs = append(blobs, e.Stored)
		}
		add(Artifact{Kind: "file", Name: f.Name, Version: f.Version, Digest: "sha256:" + digest.Digest(f.SHA256), Platform: f.Platform, Roles: f.Roles}, blobs...)
	}
	for _, i := range c.Images {
		for _, v := range i.Variants {
			add(Artifact{Kind: "image", Name: i.Name(), Version: i.Tag, Digest: i.Root.Digest, Platform: v.Platform, Roles: i.Roles},
				slices.Concat(v.Manifests, []Blob{v.Config}, v.Layers)...)
		}
		if len(i.Rest) > 0 {
			add(Artifact{Kind: "image", Name: i.Name(), Version: i.Tag, Digest: i.Root.Digest, Platform: otherPlatforms}, i.Rest...)
		}
	}
	for _, a := range c.Addons {
		for _, platform := range c.Platforms {
			add(Artifact{Kind: "addon", Name: a.Name, Version: a.Version, Digest: a.Objects.Digest, Platform: platform, Roles: []cluster.Role{cluster.ControlPlane}},
				a.Manifest, a.Objects)
		}
	}
	for _, p := range c.Packages {
		add(p.artifact(), p.File)
	}
	return all
}

// For returns the part of the contents that a node needs, whatever its OS.
func (c *Contents) For(platform string, roles ...cluster.Role) *Contents {
	node := cluster.Node{Roles: roles}
	part := *c
	part.Platforms, part.Images = []string{platform}, nil
	part.Files = slices.DeleteFunc(slices.Clone(c.Files), func(f File) bool { return f.Platform != platform || !node.Has(f.Roles...) })
	part.Packages = slices.DeleteFunc(slices.Clone(c.Packages), func(p Package) bool {
		return p.Platform != platform || !node.Has(p.Roles...)
	})
	for _, i := range c.Images {
		i.Rest = nil
		i.Variants = slices.DeleteFunc(slices.Clone(i.Variants), func(v Variant) bool { return v.Platform != platform })
		if len(i.Variants) > 0 && node.Has(i.Roles...) {
			part.Images = append(part.Images, i)
		}
	}
	if !node.Has(cluster.ControlPlane) || !slices.Contains(c.Platforms, platform) {
		part.Addons = nil
	}
	return &part
}

// NodeBlobs is Blobs without those that no node of the bundle's platforms needs.
func (c *Contents) NodeBlobs() []Blob {
	forNodes := *c
	forNodes.Images = slices.Clone(c.Images)
	for i := range forNodes.Images {
		forNodes.Images[i].Rest = nil
	}
	return forNodes.Blobs()
}

// Blobs lists every artifact's blobs, each once.
func (c *Contents) Blobs() []Blob {
	var blobs []Blob
	seen := map[digest.Digest]bool{}
	for _, a := range c.Artifacts() {
		for _, b := range a.Blobs {
			if !seen[b.Digest] {
				seen[b.Digest], blobs = true, append(blobs, b)
			}
		}
	}
	return blobs
}
