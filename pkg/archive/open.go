package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// Network says how to reach registries and web servers.
type Network struct {
	// Mirrors are FROM=TO, where FROM is a registry or a URL prefix.
	Mirrors []string
	// CAFiles hold CAs to trust beside the system's.
	CAFiles []string
	// PlainHTTP are the registries, as HOST[:PORT], that may be reached without TLS.
	PlainHTTP []string
}

// Open reads and verifies a bundle's description, and checks that the archive
// has its full length. The source is a file, its first part, an https:// URL
// of either, or an oci:// reference. Other blobs are fetched only when opened.
func Open(ctx context.Context, source string, network Network) (*Bundle, error) {
	b, err := open(ctx, source, network)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", fetch.RedactSource(source), err)
	}
	return b, nil
}

func open(ctx context.Context, source string, network Network) (*Bundle, error) {
	scheme, _, remote := strings.Cut(source, "://")
	if !remote {
		return openTar(ctx, volume.Disk{}, source)
	}
	client, err := network.client()
	if err != nil {
		return nil, err
	}
	if scheme == "oci" {
		return openRegistry(ctx, client, source)
	}
	if u, err := url.Parse(source); err != nil || u.Scheme != "https" && (u.Scheme != "http" || !fetch.Loopback(u)) {
		return nil, errors.New("expected a file, an https:// URL or an oci:// reference; plain http:// is for loopback only")
	}
	return openTar(ctx, client, source)
}

func (n Network) client() (*fetch.Client, error) {
	return fetch.New(fetch.Options{Mirrors: n.Mirrors, CAFiles: n.CAFiles, PlainHTTP: n.PlainHTTP})
}

func openTar(ctx context.Context, medium volume.Medium, source string) (*Bundle, error) {
	v, err := volume.Open(ctx, medium, source)
	if err != nil {
		return nil, err
	}
	b, err := readHead(ctx, v)
	if err != nil {
		return nil, err
	}
	layout := b.layout()
	frames := map[digest.Digest]ocitar.Frame{}
	missing, sizeErr := v.Expect(ctx, layout.Size)
	for _, f := range layout.Frames {
		if sizeErr != nil && missing < f.Offset+f.Length() {
			return nil, fmt.Errorf("%w\nthe first artifact affected is %s", sizeErr, b.owners(f.Digest))
		}
		frames[f.Digest] = f
	}
	if sizeErr != nil {
		return nil, sizeErr
	}
	b.open = func(ctx context.Context, blob Blob) (io.ReadCloser, error) {
		f, ok := frames[blob.Digest]
		if !ok {
			return nil, fmt.Errorf("blob %s is not in this archive", blob.Digest)
		}
		return &explained{f.Read(v.Section(ctx, f.Offset, f.Length())), func(err error) error { return blame(ctx, v, f, err) }}, nil
	}
	// The head was found by its tar headers; now hold it to the layout.
	for _, f := range layout.Frames[:len(b.head())] {
		if err := drain(ctx, b.open, Blob{f.Digest, f.Size}, io.Discard); err != nil {
			return nil, fmt.Errorf("the bundle's description: %w", err)
		}
	}
	if medium == (volume.Disk{}) {
		b.source = v
	}
	b.detached = func(ctx context.Context) (d detached) { // Both files are optional.
		d.Sums, _ = v.Beside(ctx, suffixSums)
		d.Signature, _ = v.Beside(ctx, suffixSignature)
		return d
	}
	return b, nil
}

func blame(ctx context.Context, v *volume.Volume, f ocitar.Frame, err error) error {
	if _, mismatch := errors.AsType[*blob.MismatchError](err); mismatch || errors.Is(err, ocitar.ErrFraming) {
		return fmt.Errorf("%w; %s is damaged or from another build: copy it again", err, v.Blame(ctx, f.Offset, f.Length()))
	}
	return fmt.Errorf("%w; check that the media is still there, and run the command again", err)
}

func drain(ctx context.Context, open Opener, b Blob, w io.Writer) error {
	r, err := open(ctx, b)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = blob.Copy(ctx, w, r)
	return err
}
