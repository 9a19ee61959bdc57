package lab

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
)

// Pad publishes ref as the image base with one more layer, of bytes that no other image has and that do not compress.
func (u *Upstream) Pad(ctx context.Context, ref, base string, size int64) error {
	file := filepath.Join(u.scratch.dir, "padding.tar")
	defer os.Remove(file)
	err := atomicfile.Fill(file, 0o644, func(w io.Writer) error {
		tw := tar.NewWriter(w)
		err := tw.WriteHeader(&tar.Header{Name: "padding", Size: size, Mode: 0o644})
		_, copyErr := io.CopyN(tw, rand.NewChaCha8(sha256.Sum256([]byte(ref))), size)
		return errors.Join(err, copyErr, tw.Close())
	})
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(file, tarball.WithCompressionLevel(gzip.NoCompression))
	if err != nil {
		return err
	}
	from, err := u.registry.local(base)
	if err != nil {
		return err
	}
	native := remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})
	image, err := remote.Image(from, native, remote.WithContext(ctx))
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	to, err := u.registry.local(ref)
	if err != nil {
		return err
	}
	return remote.Write(to, image, remote.WithContext(ctx))
}
