package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/ocitar"
)

const pinLabel = "io.cri-containerd.pinned"

// Image is an image for this host's platform.
type Image struct {
	// Names are name:tag and name@digest. CRI finds an image only by an exact name.
	Names []string
	Root  ocispec.Descriptor
	// ID is the digest of its configuration.
	ID    digest.Digest
	Blobs []ocitar.Blob
}

// Holds says why the kubelet could not rely on an image.
func (c *Client) Holds(ctx context.Context, image Image) error {
	for _, name := range image.Names {
		status, err := c.images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
		switch {
		case err != nil || status.Image == nil:
			return fmt.Errorf("image %s is missing", name)
		case status.Image.Id != image.ID.String():
			return fmt.Errorf("image %s is not the bundle's", name)
		case !status.Image.Pinned:
			return fmt.Errorf("image %s is not pinned", name)
		}
	}
	return nil
}

func ctr(ctx context.Context, args ...string) *exec.Cmd {
	return host.Command(ctx, "/usr/local/bin/ctr", append([]string{"--namespace=k8s.io", "images"}, args...)...)
}

// Import streams images into containerd, unpacks them and pins them against
// the kubelet's collection, since offline they could not come back.
func Import(ctx context.Context, platform string, images []Image, open ocitar.Opener) error {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}}
	var blobs []ocitar.Blob
	for _, image := range images {
		for _, name := range image.Names {
			root := image.Root
			root.Annotations = map[string]string{"io.containerd.image.name": name}
			index.Manifests = append(index.Manifests, root)
		}
		for _, b := range image.Blobs {
			if !slices.Contains(blobs, b) {
				blobs = append(blobs, b)
			}
		}
	}
	encoded, err := json.Marshal(index)
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		var err error
		for _, frame := range ocitar.Plan(encoded, blobs).Frames {
			if err = frame.Write(ctx, w, open); err != nil {
				break
			}
		}
		w.CloseWithError(err)
		sent <- err
	}()
	cmd := ctr(ctx, "import", "--local", "--platform="+platform, "--label="+pinLabel+"=pinned", "--label=io.cri-containerd.image=managed", "-")
	cmd.Stdin = r
	_, err = host.Output(cmd)
	_ = r.Close()
	if cause := <-sent; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// Unpin lets the kubelet collect the image with this ID once it is unused.
func (c *Client) Unpin(ctx context.Context, id string) error {
	status, err := c.images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: id}})
	if err != nil || status.Image == nil {
		return err
	}
	for _, name := range slices.Concat(status.Image.RepoTags, status.Image.RepoDigests, []string{id}) {
		// CRI lists names that containerd has no record under, so failures are expected.
		_ = ctr(ctx, "label", name, pinLabel+"=").Run()
	}
	return nil
}
