// Package imageref reads image references the way containerd does, so that a
// name in a bundle is the name that a pod's image is looked up under.
package imageref

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
)

// Ref is a fully qualified reference with a tag, a digest or both.
type Ref struct {
	Repository string // with its registry, as in docker.io/library/nginx
	Tag        string
	Digest     digest.Digest
}

// Parse expands short names and adds the tag "latest" to a bare one.
func Parse(text string) (Ref, error) {
	if strings.Contains(text, "://") {
		return Ref{}, fmt.Errorf("%q is not an image reference; leave out the part up to ://", text)
	}
	named, err := reference.ParseNormalizedNamed(strings.TrimSpace(text))
	if err != nil {
		return Ref{}, fmt.Errorf("%q is not an image reference: %w", text, err)
	}
	named = reference.TagNameOnly(named)
	ref := Ref{Repository: named.Name()}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		if ref.Digest = digested.Digest(); !blob.Valid(ref.Digest) {
			return Ref{}, fmt.Errorf("%q: only sha256 digests are supported", text)
		}
	}
	return ref, nil
}

// Name returns repository:tag, or repository@digest if there is no tag.
func (r Ref) Name() string {
	if r.Tag != "" {
		return r.Repository + ":" + r.Tag
	}
	return r.Repository + "@" + r.Digest.String()
}

func (r Ref) String() string {
	if r.Tag != "" && r.Digest != "" {
		return r.Name() + "@" + r.Digest.String()
	}
	return r.Name()
}

// Version returns what a registry is asked for: the digest, or else the tag.
func (r Ref) Version() string { return cmp.Or(r.Digest.String(), r.Tag) }
