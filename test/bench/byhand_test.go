//go:build bench

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/unpack"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// unpackForHand lays out the bundle's own parts as plain programs and an image
// tar for each kind of node, so that the baseline spends no time on unpacking.
func (s *site) unpackForHand() {
	check(s.B, os.CopyFS(s.Dir, os.DirFS("testdata")))
	b, err := archive.Open(s.Context(), filepath.Join(s.Dir, "k8s.tar"), archive.Network{})
	check(s.B, err)
	for kind, roles := range map[string][]cluster.Role{"server": {cluster.Etcd, cluster.ControlPlane}, "worker": {cluster.Worker}} {
		share := b.Contents.For("linux/"+runtime.GOARCH, roles...)
		for _, f := range share.Files {
			for _, e := range f.Entries {
				if f.Name != "nodeinstall" {
					s.program(b, e, filepath.Join("hand", kind, "root", e.Path))
				}
			}
		}
		s.imageTar(b, share.Images, filepath.Join("hand", kind, "images.tar"))
	}
	s.desk("ln hand/server/root/usr/local/bin/kubeadm hand/worker/root/usr/local/bin") // Our workers join without it.
}

func (s *site) program(b *archive.Bundle, e archive.Entry, path string) {
	r, err := b.Open(s.Context(), e.Stored)
	check(s.B, err)
	defer r.Close()
	if e.Stored != e.Content {
		r, err = unpack.Zstd(r)
		check(s.B, err)
		defer r.Close()
	}
	data, err := io.ReadAll(r)
	check(s.B, err)
	check(s.B, s.Write(path, string(data)))
	check(s.B, os.Chmod(filepath.Join(s.Dir, path), e.Mode))
}

func (s *site) imageTar(b *archive.Bundle, images []archive.Image, path string) {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}}
	var blobs []ocitar.Blob
	for _, i := range images {
		check(s.B, s.Write("hand/"+i.Component, i.Name()))
		index.Manifests = append(index.Manifests, ocispec.Descriptor{
			MediaType: i.MediaType, Digest: i.Root.Digest, Size: i.Root.Size, Annotations: map[string]string{"io.containerd.image.name": i.Name()},
		})
	}
	for _, blob := range (&archive.Contents{Images: images}).Blobs() {
		blobs = append(blobs, ocitar.Blob{Digest: blob.Digest, Size: blob.Size})
	}
	encoded, err := json.Marshal(index)
	check(s.B, err)
	var tar bytes.Buffer
	for _, frame := range ocitar.Plan(encoded, blobs).Frames {
		check(s.B, frame.Write(s.Context(), &tar, func(ctx context.Context, blob ocitar.Blob) (io.ReadCloser, error) {
			return b.Open(ctx, archive.Blob{Digest: blob.Digest, Size: blob.Size})
		}))
	}
	check(s.B, s.Write(path, tar.String()))
}

// byHand follows testdata/byhand.sh, with as much at once as kubeadm allows.
func (s *site) byHand() {
	hosts := s.lab.Hosts()
	planes := min(len(hosts), 3)
	source := fmt.Sprintf("planes=%d; . ./byhand.sh; ", planes)
	s.on(hosts, source+"case $name in cp*) parts server; start_etcd;; *) parts worker;; esac")
	s.on(hosts[:1], source+"init")
	for i := 1; i < planes; i++ {
		s.on(hosts[i:i+1], source+"join control-plane")
	}
	if workers := hosts[planes:]; len(workers) > 0 {
		s.on(workers, source+"join")
	}
}
