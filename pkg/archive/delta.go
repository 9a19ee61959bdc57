package archive

import (
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const annotationBase = "io.kubeferry.base"

// Digest identifies a release: a full bundle, its deltas and its signed copies
// all have the same one.
func (c *Contents) Digest() digest.Digest { return digest.FromBytes(encode(c)) }

// Base returns, for a delta, the Contents.Digest of the release that holds the
// blobs it leaves out. For a full bundle it is empty.
func (b *Bundle) Base() digest.Digest { return digest.Digest(b.manifest.Annotations[annotationBase]) }

// Carries reports whether the bundle itself holds a blob. A delta and a
// partial archive list some that they do not.
func (b *Bundle) Carries(blob Blob) bool { return b.listed[blob] && !b.absent[blob] }

// Since returns an unsigned delta for nodes that have installed old. A node
// keeps only the blobs of its own roles and OS, so a blob stays if any kind of node that
// needs it now did not need it then.
func (b *Bundle) Since(old *Contents) *Bundle {
	needed := map[digest.Digest]bool{}
	for _, platform := range b.Contents.Platforms {
		for _, role := range cluster.Roles() {
			markNew(needed, old.For(platform, role), b.Contents.For(platform, role))
		}
	}
	had := setOf(old.Blobs())
	for _, i := range b.Contents.Images {
		for _, blob := range i.Rest {
			needed[blob.Digest] = needed[blob.Digest] || !had[blob]
		}
	}
	layers := slices.DeleteFunc(slices.Clone(b.manifest.Layers[2:]), func(d ocispec.Descriptor) bool { return !needed[d.Digest] })
	m := artifact(b.manifest.ArtifactType, slices.Concat(b.manifest.Layers[:2], layers))
	m.Annotations = map[string]string{annotationBase: old.Digest().String()}
	delta := &Bundle{Contents: b.Contents, inline: maps.Clone(b.inline), open: b.open}
	delta.setRoot(encode(m), m)
	return delta
}

// markNew marks the blobs that a node of any OS needs now, and did not before.
func markNew(needed map[digest.Digest]bool, before, now *Contents) {
	for _, os := range append(now.Systems(), "") {
		had := setOf(before.ForOS(os).Blobs())
		for _, blob := range now.ForOS(os).Blobs() {
			needed[blob.Digest] = needed[blob.Digest] || !had[blob]
		}
	}
}

func setOf(blobs []Blob) map[Blob]bool {
	set := make(map[Blob]bool, len(blobs))
	for _, blob := range blobs {
		set[blob] = true
	}
	return set
}
