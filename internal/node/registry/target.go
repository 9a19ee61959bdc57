package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
)

// kind is the part of a path that follows the repository.
type kind string

const (
	manifests kind = "manifests"
	blobs     kind = "blobs"
	tags      kind = "tags"
)

// target is what a request asks for.
type target struct {
	kind kind
	// repository is spelt as imageref spells it.
	repository string
	reference  string
}

var (
	pathPattern = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)
	tagPattern  = regexp.MustCompile(`^` + reference.TagRegexp.String() + `$`)
	// hubHosts are Docker Hub's names, but for index.docker.io, which every parser turns into docker.io.
	hubHosts = []string{"docker.io", "registry-1.docker.io", "registry.hub.docker.com"}
)

// parseTarget reads a path. containerd gives the upstream host as ns; without that, the path starts with it.
func parseTarget(path, ns string) (target, error) {
	parts := pathPattern.FindStringSubmatch(path)
	if parts == nil || kind(parts[2]) == tags && parts[3] != "list" {
		return target{}, fmt.Errorf("%q is not the path of a manifest, a blob or a list of tags", path)
	}
	name := parts[1]
	if ns != "" {
		name = ns + "/" + name
	}
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil || !reference.IsNameOnly(named) {
		return target{}, fmt.Errorf("%q is not the name of a repository", name)
	}
	return target{kind: kind(parts[2]), repository: named.Name(), reference: parts[3]}, nil
}

func (t target) hasValidReference() bool {
	return blob.Valid(digest.Digest(t.reference)) || t.kind == manifests && tagPattern.MatchString(t.reference)
}

// spellings returns the names that a bundle may have the repository under, its own first.
func (t target) spellings() []string {
	names := []string{t.repository}
	host, path, _ := strings.Cut(t.repository, "/")
	if !slices.Contains(hubHosts, host) {
		return names
	}
	if !strings.Contains(path, "/") {
		path = "library/" + path
	}
	for _, other := range hubHosts {
		if name := other + "/" + path; name != t.repository {
			names = append(names, name)
		}
	}
	return names
}

func (t target) String() string {
	if strings.Contains(t.reference, ":") {
		return t.repository + "@" + t.reference
	}
	return t.repository + ":" + t.reference
}
