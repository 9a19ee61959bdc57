package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

// FindInstaller returns a bundle's nodeinstall for a platform. With any keys, one of them must have made
// the signature. Unlike Load it accepts later formats, so that a node can hand over to a newer installer.
func FindInstaller(
	ctx context.Context, root, signature []byte, open Opener, platform string, keys ...string,
) (Blob, error) {
	var manifest ocispec.Manifest
	if err := json.Unmarshal(root, &manifest); err != nil || len(manifest.Layers) == 0 {
		return Blob{}, errors.New("it is not a kubeferry bundle")
	}
	listing, err := readInstallers(ctx, Blob{manifest.Layers[0].Digest, manifest.Layers[0].Size}, open)
	if err != nil {
		return Blob{}, fmt.Errorf("read the bundle's description: %w", err)
	}
	b := &Bundle{root: root, Contents: &Contents{Name: listing.Name}, inline: map[digest.Digest][]byte{}}
	if err := b.SetSignature(signature); err != nil {
		return Blob{}, err
	}
	if len(keys) > 0 {
		if err := b.CheckSignature(keys...); err != nil {
			return Blob{}, fmt.Errorf("trust.keys refuses it: %w", err)
		}
	}
	for _, f := range listing.Files {
		if f.Name == catalog.Installer && f.Platform == platform && len(f.Entries) == 1 && f.Entries[0].Stored.valid() {
			return f.Entries[0].Stored, nil
		}
	}
	return Blob{}, fmt.Errorf("bundle %s has no nodeinstall for %s", listing.Name, platform)
}

// installers is the part of the contents that no later format may change.
type installers struct {
	Name  string
	Files []struct {
		Name, Platform string
		Entries        []struct{ Stored Blob }
	}
}

func readInstallers(ctx context.Context, contents Blob, open Opener) (listing installers, err error) {
	if !contents.valid() {
		return listing, errors.New("its root manifest is malformed")
	}
	r, err := open(ctx, contents)
	if err != nil {
		return listing, err
	}
	data, err := fetch.ReadAll(r, maxDocument)
	if err != nil {
		return listing, err
	}
	err = json.Unmarshal(data, &listing)
	return listing, err
}
