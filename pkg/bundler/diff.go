package bundler

import (
	"bytes"
	"context"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

// Diff lists what changed from one bundle or lock to another. Beside the
// locks' differences, it has one of the kind "spec" if they were made from
// different specs and, for two bundles, those of the installer and one of the
// kind "object" for each object that has left an add-on.
func Diff(ctx context.Context, from, to string, network archive.Network) ([]lock.Change, error) {
	before, older, err := readPins(ctx, from, network)
	if err != nil {
		return nil, err
	}
	after, newer, err := readPins(ctx, to, network)
	if err != nil {
		return nil, err
	}
	var departures []lock.Change
	if older != nil && newer != nil {
		before.Files = append(before.Files, installers(older)...)
		after.Files = append(after.Files, installers(newer)...)
		if departures, err = departedObjects(ctx, older, newer); err != nil {
			return nil, err
		}
	}
	changes := append(lock.Diff(before, after), departures...)
	if before.Spec != after.Spec {
		changes = append(changes, lock.Change{Kind: "spec", Name: "bundle.yaml", Old: &lock.Pin{Digest: before.Spec.String()}, New: &lock.Pin{Digest: after.Spec.String()}})
	}
	return changes, nil
}

// readPins returns no bundle for a lock.
func readPins(ctx context.Context, source string, network archive.Network) (*lock.Lock, *archive.Bundle, error) {
	if data, err := strictyaml.ReadFile(source); err == nil && !bytes.HasPrefix(data, []byte("oci-layout")) {
		l, err := lock.Parse(source, data)
		return l, nil, err
	}
	b, err := archive.Open(ctx, source, network)
	if err != nil {
		return nil, nil, err
	}
	l, err := lock.Parse("the bundle's lock", b.Lock())
	return l, b, err
}

// installers lists a bundle's, which its lock does not know.
func installers(b *archive.Bundle) (files []lock.File) {
	for _, f := range b.Contents.Files {
		if f.Name == catalog.Installer {
			files = append(files, lock.File{Name: f.Name, Version: f.Version, SHA256: map[string]string{f.Platform: f.SHA256}})
		}
	}
	return files
}
