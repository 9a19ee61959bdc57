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
// different specs and, for two bundles, those of the installer.
func Diff(ctx context.Context, from, to string, network archive.Network) ([]lock.Change, error) {
	before, oldInstallers, err := readPins(ctx, from, network)
	if err != nil {
		return nil, err
	}
	after, newInstallers, err := readPins(ctx, to, network)
	if err != nil {
		return nil, err
	}
	if oldInstallers != nil && newInstallers != nil {
		before.Files, after.Files = append(before.Files, oldInstallers...), append(after.Files, newInstallers...)
	}
	changes := lock.Diff(before, after)
	if before.Spec != after.Spec {
		changes = append(changes, lock.Change{Kind: "spec", Name: "bundle.yaml", Old: &lock.Pin{Digest: before.Spec.String()}, New: &lock.Pin{Digest: after.Spec.String()}})
	}
	return changes, nil
}

// readPins returns nil installers for a lock, which does not know them.
func readPins(ctx context.Context, source string, network archive.Network) (_ *lock.Lock, installers []lock.File, _ error) {
	if data, err := strictyaml.ReadFile(source); err == nil && !bytes.HasPrefix(data, []byte("oci-layout")) {
		l, err := lock.Parse(source, data)
		return l, nil, err
	}
	b, err := archive.Open(ctx, source, network)
	if err != nil {
		return nil, nil, err
	}
	installers = []lock.File{}
	for _, f := range b.Contents.Files {
		if f.Name == catalog.Installer {
			installers = append(installers, lock.File{Name: f.Name, Version: f.Version, SHA256: map[string]string{f.Platform: f.SHA256}})
		}
	}
	l, err := lock.Parse("the bundle's lock", b.Lock())
	return l, installers, err
}
