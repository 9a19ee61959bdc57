// Package spec is the format of bundle.yaml, which says what a bundle carries.
package spec

import (
	"encoding/json"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Spec is a parsed bundle.yaml, with defaults filled in and names normalized.
type Spec struct {
	APIVersion string `json:"apiVersion" jsonschema:"enum=kubeferry/v1"`
	Kind       string `json:"kind" jsonschema:"enum=Bundle"`
	Name       string `json:"name"`
	// Kubernetes is empty for an application-only bundle.
	Kubernetes string               `json:"kubernetes,omitempty"`
	Platforms  []string             `json:"platforms,omitempty" jsonschema:"enum=linux/amd64,enum=linux/arm64"`
	Components map[string]Component `json:"components,omitempty"`
	// Extras are optional components from the catalog. They need Kubernetes.
	Extras   []string   `json:"extras,omitempty" jsonschema:"enum=network-policies,enum=metrics-server,enum=local-volumes"`
	Images   []Image    `json:"images,omitempty"`
	Files    []File     `json:"files,omitempty"`
	Packages []Packages `json:"packages,omitempty"`
	// Addons are applied in this order.
	Addons []Addon `json:"addons,omitempty"`
	// WholeImages also carries each image's other platforms and attestations,
	// which most registries demand before they accept its upstream index.
	WholeImages bool `json:"wholeImages,omitempty"`
}

// Component gives a core component another version or source.
type Component struct {
	Version string `json:"version,omitempty"`
	// Image replaces the reference of a component that is an image.
	Image string `json:"image,omitempty"`
	Source
}

// Source says where a file comes from. In each field, {arch} stands for amd64 or arm64.
type Source struct {
	URL string `json:"url,omitempty"`
	// Path is a local file, relative to the spec.
	Path        string `json:"path,omitempty"`
	ChecksumURL string `json:"checksumURL,omitempty"`
	SHA256      string `json:"sha256,omitempty"`
}

// Image is an extra image. In YAML, a plain reference will do.
type Image struct {
	Ref string `json:"ref" yaml:"shorthand"`
	// Roles are the nodes that load it: by default, all that run pods.
	Roles []cluster.Role `json:"roles,omitempty" jsonschema:"enum=control-plane,enum=worker"`
}

// File is an extra file, or a tarball of them.
type File struct {
	Name string `json:"name"`
	Source
	// Install is the file's path on the node: by default, /usr/local/bin/NAME.
	Install string `json:"install,omitempty"`
	// Extract maps patterns of a tarball's members to paths on the node. A
	// path that ends in "/" is a folder for every match.
	Extract map[string]string `json:"extract,omitempty"`
	// Mode is octal, such as "0644". The default is 0755, or a member's own.
	Mode string `json:"mode,omitempty"`
	// Provides names the commands that a multi-call binary answers to. Each
	// becomes a link to it, and replaces the core binary of that name.
	Provides []string `json:"provides,omitempty"`
	// Roles are the nodes that install it: by default, all.
	Roles []cluster.Role `json:"roles,omitempty" jsonschema:"enum=etcd,enum=control-plane,enum=worker"`
}

// Load reads and validates a spec.
func Load(path string) (*Spec, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse validates a spec. Its error lists every problem, with lines, under the given name.
func Parse(name string, data []byte) (*Spec, error) {
	var s Spec
	doc, err := strictyaml.Decode(name, data, "Bundle", &s)
	if err != nil {
		return nil, err
	}
	s.APIVersion, s.Kind = strictyaml.APIVersion, "Bundle"
	s.validate(doc)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return &s, nil
}

// Digest identifies the spec's meaning: comments and layout do not change it.
// Locks store it, so a field added to Spec must be left out when it is unset.
func (s *Spec) Digest() digest.Digest {
	encoded, _ := json.Marshal(s) // It was decoded from JSON values.
	return digest.FromBytes(encoded)
}
