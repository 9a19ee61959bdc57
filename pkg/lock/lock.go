// Package lock is the format of images.lock, which pins every artifact of a spec to a digest.
package lock

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Lock is a parsed images.lock.
type Lock struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Spec is the digest of the parsed spec that the lock was made for.
	Spec digest.Digest `json:"spec"`
	// Versions holds that of Kubernetes and those that the catalog chose for
	// it, so that the lock outlives a change of the catalog.
	Versions map[string]string `json:"versions,omitempty"`
	Images   []Image           `json:"images,omitempty"`
	Files    []File            `json:"files,omitempty"`
	Addons   []Addon           `json:"addons,omitempty"`
	// Packages are in the spec's order.
	Packages []PackageSet `json:"packages,omitempty"`
}

// Image pins an image.
type Image struct {
	// Name is repository:tag, or repository@digest for an image with no tag.
	Name string `json:"name"`
	// Digest is what the tag resolved to: an index, for a multi-platform image.
	Digest digest.Digest `json:"digest"`
}

// File pins a download or a local file.
type File struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Source is the upstream URL or the local path, with {arch} unexpanded.
	Source string `json:"source"`
	// SHA256 holds the file's sum for each platform.
	SHA256 map[string]string `json:"sha256"`
}

// Addon pins an add-on. Its images are among the lock's Images.
type Addon struct {
	Name string `json:"name"`
	// Version is the chart's, if there is one.
	Version   string     `json:"version,omitempty"`
	Downloads []Download `json:"downloads,omitempty"`
	// Objects is the digest of the rendered and patched objects, or of a Helm
	// add-on's chart, values and patches. It stands for the local files too,
	// whatever their line ends.
	Objects digest.Digest `json:"objects"`
	// Found lists the images that it names outside pod specs, and that the bundle has for no other reason.
	Found []Found `json:"found,omitempty"`
}

// Found is an image that was guessed from an add-on, and what its registry said.
type Found struct {
	Image string `json:"image"`
	// Where is the object and field, the chart's annotation or the known operator that names it.
	Where string `json:"where"`
	// Missing says why it is not bundled. If it is empty, the image is among the lock's Images.
	Missing string `json:"missing,omitempty"`
}

// Download pins a chart, a manifest or a values file.
type Download struct {
	// Source and Version are as the spec gives them.
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// URL is where a chart repository's index led.
	URL    string        `json:"url,omitempty"`
	Digest digest.Digest `json:"digest"`
}

// Load reads and validates a lock.
func Load(path string) (*Lock, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse validates a lock. Its error lists every problem, with lines, under the given name.
func Parse(name string, data []byte) (*Lock, error) {
	var l Lock
	doc, err := strictyaml.Decode(name, data, "Lock", &l)
	if err != nil {
		return nil, err
	}
	check := func(field string, d digest.Digest) {
		if !blob.Valid(d) {
			doc.Addf(field, "not a SHA-256 digest in lower case")
		}
	}
	seen := map[string]bool{}
	unique := func(field, key string) {
		if seen[key] {
			doc.Addf(field, "%s is pinned twice", key)
		}
		seen[key] = true
	}
	check("spec", l.Spec)
	for i, image := range l.Images {
		unique(fmt.Sprintf("images[%d]", i), "image "+image.Name)
		check(fmt.Sprintf("images[%d].digest", i), image.Digest)
	}
	for i, file := range l.Files {
		unique(fmt.Sprintf("files[%d]", i), "file "+file.Name)
		for _, platform := range slices.Sorted(maps.Keys(file.SHA256)) {
			check(fmt.Sprintf("files[%d].sha256.%s", i, platform), blob.FromHex(file.SHA256[platform]))
		}
	}
	for i, addon := range l.Addons {
		unique(fmt.Sprintf("addons[%d]", i), "add-on "+addon.Name)
		check(fmt.Sprintf("addons[%d].objects", i), addon.Objects)
		for j, found := range addon.Found {
			if _, err := imageref.Parse(found.Image); err != nil {
				doc.Addf(fmt.Sprintf("addons[%d].found[%d].image", i, j), "%v", err)
			}
		}
		for j, download := range addon.Downloads {
			check(fmt.Sprintf("addons[%d].downloads[%d].digest", i, j), download.Digest)
		}
	}
	for i, set := range l.Packages {
		for _, p := range slices.Concat(set.Resolved, set.Files) {
			check(fmt.Sprintf("packages[%d]", i), blob.FromHex(p.SHA256))
		}
	}
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return &l, nil
}

// Marshal returns the lock in its one canonical form.
func (l *Lock) Marshal() ([]byte, error) {
	sorted := *l
	sorted.APIVersion, sorted.Kind = strictyaml.APIVersion, "Lock"
	sorted.Images = slices.SortedFunc(slices.Values(l.Images), func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	sorted.Files = slices.SortedFunc(slices.Values(l.Files), func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	sorted.Addons = slices.SortedFunc(slices.Values(l.Addons), func(a, b Addon) int { return cmp.Compare(a.Name, b.Name) })
	body, err := strictyaml.Marshal(sorted)
	return append([]byte("# Written by `bundle lock`. Commit it; do not edit it.\n"), body...), err
}

// Image returns the digest that pins the named image, or "".
func (l *Lock) Image(name string) digest.Digest {
	for _, image := range l.Images {
		if image.Name == name {
			return image.Digest
		}
	}
	return ""
}

// File returns the sum that pins a file from this source on a platform, or "".
func (l *Lock) File(name, source, platform string) string {
	for _, file := range l.Files {
		if file.Name == name && file.Source == source {
			return file.SHA256[platform]
		}
	}
	return ""
}

// Addon returns the named add-on's pins, or the zero value.
func (l *Lock) Addon(name string) Addon {
	for _, addon := range l.Addons {
		if addon.Name == name {
			return addon
		}
	}
	return Addon{}
}
