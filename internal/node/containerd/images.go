package containerd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubeferry/kubeferry/internal/host/command"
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
	// KeepLayers has containerd keep the compressed layers once it has unpacked them.
	KeepLayers bool
}

// BlobsOf lists the blobs of some images, each once.
func BlobsOf(images []Image) (blobs []ocitar.Blob) {
	for _, image := range images {
		for _, b := range image.Blobs {
			if !slices.Contains(blobs, b) {
				blobs = append(blobs, b)
			}
		}
	}
	return blobs
}

// Lacks says, for each image, why the kubelet could not rely on it.
func (c *Client) Lacks(ctx context.Context, images []Image) []error {
	faults := make([]error, len(images))
	for i, image := range images {
		faults[i] = c.shows(ctx, image)
	}
	if !slices.Contains(faults, nil) {
		return faults
	}
	// An import names an image before it unpacks it, and CRI shows it from then on.
	check := ctr("images", "check")
	for _, image := range images {
		check.Args = append(check.Args, fmt.Sprintf("name==%q", image.Names[0]))
	}
	table, _ := command.Local{}.Run(ctx, check) // It fails if any one image does, and still lists them all.
	for i, image := range images {
		if faults[i] == nil {
			faults[i] = image.faultIn(string(table))
		}
	}
	return faults
}

// faultIn reads the image's row of `ctr images check`: REF TYPE DIGEST STATUS SIZE UNPACKED.
func (image Image) faultIn(table string) error {
	name := image.Names[0]
	for line := range strings.Lines(table) {
		row := strings.Fields(line)
		if len(row) < 6 || row[0] != name || row[len(row)-1] != "true" {
			continue
		}
		if image.KeepLayers && row[3] != "complete" {
			return fmt.Errorf("image %s lacks its compressed layers", name)
		}
		return nil
	}
	return fmt.Errorf("image %s is not unpacked", name)
}

func (c *Client) shows(ctx context.Context, image Image) error {
	for _, name := range image.Names {
		status, err := c.images().ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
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

func ctr(args ...string) command.Command {
	return command.New(append([]string{"/usr/local/bin/ctr", "--namespace=k8s.io"}, args...)...)
}

// RunOnce runs a command in an image, with no network and no volumes.
func (*Client) RunOnce(ctx context.Context, image string, args []string) error {
	name := "kubeferry-" + strings.ToLower(rand.Text())
	run := []string{"run", "--rm", "--read-only", "--cgroup=", "--runc-binary=/usr/local/bin/runc", "--", image, name}
	_, err := command.Local{}.Run(ctx, ctr(append(run, args...)...))
	return err
}

// Import streams images into containerd, unpacks them and pins them against
// the kubelet's collection, since offline they could not come back.
func (*Client) Import(ctx context.Context, platform string, images []Image, open ocitar.Opener) error {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}}
	for _, image := range images {
		for _, name := range image.Names {
			root := image.Root
			root.Annotations = map[string]string{"io.containerd.image.name": name}
			index.Manifests = append(index.Manifests, root)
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
		for _, frame := range ocitar.Plan(encoded, BlobsOf(images)).Frames {
			if err = frame.Write(ctx, w, open); err != nil {
				break
			}
		}
		w.CloseWithError(err)
		sent <- err
	}()
	cmd := ctr("images", "import", "--local", "--platform="+platform,
		"--label="+pinLabel+"=pinned", "--label=io.cri-containerd.image=managed")
	if !slices.ContainsFunc(images, func(image Image) bool { return image.KeepLayers }) {
		cmd.Args = append(cmd.Args, "--discard-unpacked-layers")
	}
	cmd.Args = append(cmd.Args, "-")
	cmd.Stdin = r
	_, err = command.Local{}.Run(ctx, cmd)
	_ = r.Close()
	if cause := <-sent; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// Unpin lets the kubelet collect the image with this ID once it is unused.
func (c *Client) Unpin(ctx context.Context, id string) error {
	status, err := c.images().ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: id}})
	if err != nil || status.Image == nil {
		return err
	}
	for _, name := range slices.Concat(status.Image.RepoTags, status.Image.RepoDigests, []string{id}) {
		// CRI lists names that containerd has no record under, so failures are expected.
		_, _ = command.Local{}.Run(ctx, ctr("images", "label", name, pinLabel+"="))
	}
	return nil
}

// RemoveImage deletes the image with this ID, under all its names. One that is not there is no error.
func (c *Client) RemoveImage(ctx context.Context, id string) error {
	if _, err := c.images().RemoveImage(ctx, &cri.RemoveImageRequest{Image: &cri.ImageSpec{Image: id}}); err != nil {
		return fmt.Errorf("remove image %s: %w", id, err)
	}
	return nil
}
