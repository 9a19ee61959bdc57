package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/unpack"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// ImageFile reads a small file from the image of a core component, out of the topmost layer that has it.
func (s *Set) ImageFile(ctx context.Context, root digest.Digest, component, name string) ([]byte, error) {
	images := s.Share(root).Images
	i := slices.IndexFunc(images, func(image archive.Image) bool { return image.Component == component })
	if i < 0 {
		return nil, fmt.Errorf("the bundle has no image for %s", component)
	}
	return s.fileOf(ctx, images[i], name)
}

func (s *Set) fileOf(ctx context.Context, image archive.Image, name string) ([]byte, error) {
	for _, layer := range slices.Backward(image.Variants[0].Layers) {
		data, err := s.layerFile(ctx, layer, name)
		if err == nil {
			return data, nil
		}
		if !errors.Is(err, unpack.ErrNoMatch) {
			return nil, fmt.Errorf("read /%s from image %s: %w", name, image.Name(), err)
		}
	}
	return nil, fmt.Errorf("image %s has no file /%s; build the bundle with another image for %s",
		image.Name(), name, image.Component)
}

func (s *Set) layerFile(ctx context.Context, layer archive.Blob, name string) (data []byte, err error) {
	content, err := s.Store.Open(layer.Digest, layer.Size)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	err = unpack.Walk(content, map[string]string{name: name}, func(_ string, _ fs.FileMode, r io.Reader) (err error) {
		data, err = io.ReadAll(r)
		return cmp.Or(err, fs.SkipAll)
	})
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	if _, damage := blob.Copy(ctx, io.Discard, content); damage != nil { // The digest is checked at the end.
		return nil, damage
	}
	return data, err
}
