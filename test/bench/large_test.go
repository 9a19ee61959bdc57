//go:build bench

package bench

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// pushRandomImage publishes an image that containerd can unpack and that does not compress.
func (s *site) pushRandomImage(seed int, size int64) string {
	path := filepath.Join(s.Dir, "layer.tar")
	defer os.Remove(path)
	check(s.B, atomicfile.Fill(path, 0o644, func(w io.Writer) error {
		tw := tar.NewWriter(w)
		err := tw.WriteHeader(&tar.Header{Name: "data", Size: size, Mode: 0o644})
		_, copyErr := io.CopyN(tw, rand.NewChaCha8([32]byte{byte(seed)}), size)
		return errors.Join(err, copyErr, tw.Close())
	}))
	layer, err := tarball.LayerFromFile(path, tarball.WithCompressionLevel(gzip.NoCompression))
	check(s.B, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	check(s.B, err)
	image, err = mutate.AppendLayers(image, layer)
	check(s.B, err)
	ref, err := name.ParseReference(fmt.Sprintf("%s/large/%d:1", s.up.Registry(), seed))
	check(s.B, err)
	check(s.B, remote.Write(ref, image))
	return ref.String()
}

func BenchmarkLargeBundle(b *testing.B) {
	s := newSite(b)
	spec := s.up.Spec(lab.Release{}) + "images:\n"
	for i := range 10 {
		spec += "  - " + s.pushRandomImage(i, 500e6) + "\n"
	}
	check(b, s.Bundle(b.Context(), s.up, "k8s", spec, ""))
	s.desk("rm -r .cache")
	// The high-water mark is the process's own, without the programs that it runs.
	const watched = rig.Up + ` >/tmp/log 2>&1 & while peak=$(grep VmHWM /proc/$!/status); do echo "$peak" >/tmp/peak; sleep 0.1; done; wait $! || { cat /tmp/log; exit 1; }`
	took := s.timed([]string{"cp1"}, func() {
		check(b, s.Site(b.Context(), strings.Replace(rig.ClusterFile("cp1"), "control-plane", "control-plane, worker", 1)))
		s.on(s.lab.Hosts(), watched)
	}, func(float64) {
		peak := s.number("tr -dc 0-9 </tmp/peak") / 1024
		if b.ReportMetric(peak, "MiB"); peak > 128 {
			b.Error("nodeinstall may use 128 MiB")
		}
	})
	b.ReportMetric(took.seconds, "s")
}
