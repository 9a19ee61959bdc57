package node

import (
	"context"
	"io"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// images returns the images of the bundles in use whose components keep accepts.
func (m *machine) images(keep func(component string) bool) []containerd.Image {
	var images []containerd.Image
	named := map[string]bool{}
	for _, root := range m.inUse() {
		for _, i := range m.share(root).Images {
			v := i.Variants[0]
			image := containerd.Image{ID: v.Config.Digest, Root: ocispec.Descriptor{MediaType: i.MediaType, Digest: i.Root.Digest, Size: i.Root.Size}}
			for _, name := range []string{i.Name(), i.NameByDigest()} {
				if !named[name] {
					named[name], image.Names = true, append(image.Names, name)
				}
			}
			for _, b := range slices.Concat(v.Manifests, []archive.Blob{v.Config}, v.Layers) {
				image.Blobs = append(image.Blobs, ocitar.Blob{Digest: b.Digest, Size: b.Size})
			}
			if len(image.Names) > 0 && keep(i.Component) {
				images = append(images, image)
			}
		}
	}
	return images
}

func (m *machine) importStep(name string, keep func(component string) bool) step.Step {
	images := m.images(keep)
	var lacking []containerd.Image
	check := func(ctx context.Context) (changes []Change) {
		lacking = nil
		for _, image := range images {
			if err := m.cri.Holds(ctx, image); err != nil {
				lacking, changes = append(lacking, image), append(changes, Change{What: err.Error()})
			}
		}
		return changes
	}
	return step.Step{Name: name, Phase: "images", Check: check, Apply: func(ctx context.Context) error {
		if !m.active(ctx, config.Containerd) { // The host may still be booting.
			if err := m.run.Until(ctx, m.containerdUp()); err != nil || len(check(ctx)) == 0 {
				return err
			}
		}
		err := containerd.Import(ctx, platform, lacking, func(_ context.Context, b ocitar.Blob) (io.ReadCloser, error) { return blobs.Open(b.Digest, b.Size) })
		if err != nil {
			return err
		}
		return m.run.Until(ctx, step.Wait{For: "containerd to show the kubelet its images", Probe: func(ctx context.Context) error {
			return failing(check(ctx))
		}})
	}}
}

type problems []Change

func (p problems) Error() string {
	var lines []string
	for _, c := range p {
		lines = append(lines, c.What)
	}
	return strings.Join(lines, "\n")
}

func failing(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	return problems(changes)
}
