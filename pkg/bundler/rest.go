package bundler

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

const maxManifests = 1000

// rest lists what lies under an image's root and belongs to none of its variants.
func (p *project) rest(ctx context.Context, image archive.Image, root *manifest) (blobs []archive.Blob, _ error) {
	listed := map[archive.Blob]bool{}
	for _, b := range (&archive.Contents{Images: []archive.Image{image}}).Blobs() {
		listed[b] = true
	}
	add := func(b archive.Blob) {
		if !listed[b] {
			listed[b], blobs = true, append(blobs, b)
		}
	}
	for queue, i := []*manifest{root}, 0; i < len(queue); i++ {
		m := queue[i]
		add(m.blob)
		if len(queue)+len(m.Manifests) > maxManifests {
			return nil, fmt.Errorf("it has more manifests than the limit of %d", maxManifests)
		}
		for _, entry := range m.Manifests {
			child, err := p.manifest(ctx, image.Repository, entry.Digest)
			if err != nil {
				return nil, err
			}
			queue = append(queue, child)
		}
		for _, d := range append(slices.Clone(m.Layers), m.Config) {
			if blob.Valid(d.Digest) && types.MediaType(d.MediaType).IsDistributable() {
				add(archive.Blob{Digest: d.Digest, Size: d.Size})
			}
		}
	}
	return blobs, nil
}
