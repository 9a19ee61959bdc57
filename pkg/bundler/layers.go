package bundler

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/blob"
)

const (
	// layerHead is how much of a layer is examined. Unpacking all of it would take longer than the build.
	layerHead = 4096
	tarBlock  = 512

	dockerLayerZstd = "application/vnd.docker.image.rootfs.diff.tar.zstd"
)

// layerTypes are those that containerd unpacks. It takes the plain OCI type at its word.
// For the others it finds the compression in the bytes, so a wrong label does no harm there.
var layerTypes = []string{
	ocispec.MediaTypeImageLayer, ocispec.MediaTypeImageLayerGzip, ocispec.MediaTypeImageLayerZstd,
	string(types.DockerUncompressedLayer), string(types.DockerLayer), dockerLayerZstd,
}

// layer is what an image says about one of its layers.
type layer struct {
	digest    digest.Digest
	mediaType string
	diffID    digest.Digest
}

func cannotUnpack(format string, args ...any) error {
	return fmt.Errorf("containerd cannot unpack it: %s; rebuild the image, or choose another version of it",
		fmt.Sprintf(format, args...))
}

// pairLayers gives each layer of a manifest its diff ID from the config.
func pairLayers(descriptors []ocispec.Descriptor, diffIDs []digest.Digest) ([]layer, error) {
	var layers []layer
	var others []ocispec.Descriptor
	for _, d := range descriptors {
		if slices.Contains(layerTypes, d.MediaType) {
			layers = append(layers, layer{digest: d.Digest, mediaType: d.MediaType})
		} else {
			others = append(others, d)
		}
	}
	for _, d := range others {
		// containerd skips an attachment that is no kind of layer and has no diff ID.
		isLayer := strings.Contains(d.MediaType, ".image.layer.") || strings.Contains(d.MediaType, ".image.rootfs.")
		if isLayer || len(layers) == 0 || len(layers) < len(diffIDs) {
			return nil, cannotUnpack("layer %s has the type %q", d.Digest, d.MediaType)
		}
	}
	if len(layers) != len(diffIDs) {
		return nil, cannotUnpack("its manifest has %d layers, and its config has %d diff_ids", len(layers), len(diffIDs))
	}
	for i, diffID := range diffIDs {
		l := &layers[i]
		l.diffID = diffID
		if !blob.Valid(diffID) {
			return nil, cannotUnpack("layer %s has the diff ID %q, which is not a SHA-256 digest", l.digest, diffID)
		}
		if l.mediaType == ocispec.MediaTypeImageLayer && diffID != l.digest {
			return nil, cannotUnpack("layer %s has the type of an uncompressed tar, but the diff ID %s", l.digest, diffID)
		}
	}
	return layers, nil
}

// layerClaims collects what images say about each layer, for when its bytes arrive.
type layerClaims struct {
	mu       sync.Mutex
	byDigest map[digest.Digest][]layer
}

func (c *layerClaims) add(layers []layer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDigest == nil {
		c.byDigest = map[digest.Digest][]layer{}
	}
	for _, l := range layers {
		if !slices.Contains(c.byDigest[l.digest], l) {
			c.byDigest[l.digest] = append(c.byDigest[l.digest], l)
		}
	}
}

func (c *layerClaims) about(d digest.Digest) []layer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byDigest[d]
}

// checkLayer passes a blob on if its first bytes fit all that is said about it.
func checkLayer(ctx context.Context, source io.ReadCloser, claims []layer) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(source, layerHead)
	head, err := buffered.Peek(layerHead)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
		source.Close()
		return nil, err
	}
	for _, l := range claims {
		if fault := l.check(head); fault != nil {
			defer source.Close()
			// The digest is checked at the end, and a damaged download is not the image's fault.
			_, err := blob.Copy(ctx, io.Discard, buffered)
			return nil, cmp.Or(err, fault)
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{buffered, source}, nil
}

func (l layer) check(head []byte) error {
	compression := ""
	if bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}) {
		compression = "gzip"
	} else if new(zstd.Header).Decode(head) == nil {
		compression = "zstd"
	}
	switch {
	case compression != "" && l.mediaType == ocispec.MediaTypeImageLayer:
		return cannotUnpack("layer %s has the type of an uncompressed tar, but holds %s data", l.digest, compression)
	case compression != "" && l.diffID == l.digest:
		return cannotUnpack("the diff ID of layer %s is that of its %s data, not of the tar inside", l.digest, compression)
	case compression == "zstd": // Even its first bytes would take a window of many megabytes.
		return nil
	case !startsLikeTar(head, compression == "gzip"):
		return cannotUnpack("layer %s is not a tar, either plain or compressed with gzip or zstd", l.digest)
	case compression == "" && l.diffID != l.digest:
		return cannotUnpack("layer %s is an uncompressed tar, but has the diff ID %s", l.digest, l.diffID)
	}
	return nil
}

// startsLikeTar reads the first header. An empty layer is a valid one.
func startsLikeTar(head []byte, gzipped bool) bool {
	var content io.Reader = bytes.NewReader(head)
	var err error
	if gzipped {
		content, err = gzip.NewReader(content)
	}
	var block []byte
	if err == nil {
		block, err = io.ReadAll(io.LimitReader(content, tarBlock))
	}
	if len(block) < tarBlock {
		undecided := len(head) == layerHead && errors.Is(err, io.ErrUnexpectedEOF)
		return undecided || len(block) == 0 && err == nil
	}
	_, err = tar.NewReader(bytes.NewReader(block)).Next()
	return !errors.Is(err, tar.ErrHeader)
}
