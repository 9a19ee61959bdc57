package bundler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubeferry/kubeferry/internal/volume"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// BuildOptions configure Build.
type BuildOptions struct {
	Options
	Destination
	// Since is an earlier bundle. The blobs that its nodes hold are left out.
	Since string
	// Installers is the folder of nodeinstall-linux-ARCH. By default it is
	// that of the running program, or ../lib/kubeferry from there.
	Installers string
}

// Build writes the archive that the lock describes, fetching by digest only.
// It leaves a whole archive or none, and its error names every failed artifact.
func Build(ctx context.Context, o BuildOptions) (*Written, error) {
	p, err := openProject(o.Options)
	if err != nil {
		return nil, err
	}
	key, keyErr := o.key()
	if err := errors.Join(p.checkFresh(), p.checkOutput(o), keyErr); err != nil {
		return nil, err
	}
	p.warnOfUnmatchedMirrors(p.lock, o.Since)
	var base *archive.Bundle
	if o.Since != "" {
		if base, err = openBase(ctx, o); err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
	}
	contents, err := p.gather(ctx, o.Installers)
	if err != nil {
		return nil, err
	}
	lockText, err := p.lock.Marshal() // Not the file's bytes, which a checkout may have given CRLF.
	if err != nil {
		return nil, err
	}
	b, err := archive.New(*contents, lockText, p.opener(contents))
	if err != nil {
		return nil, err
	}
	if base != nil {
		b = b.Since(base.Contents)
	}
	return o.write(ctx, b, key, o.Progress)
}

func openBase(ctx context.Context, o BuildOptions) (*archive.Bundle, error) {
	base, err := archive.Open(ctx, o.Since, o.Network)
	if err != nil {
		return nil, err
	}
	if name, _ := base.Location(); sameFile(name, o.Output) || sameFile(volume.PartName(name, 0), volume.PartName(o.Output, 0)) {
		return nil, fmt.Errorf("the delta would replace its base, %s; choose another name for it", o.Output)
	}
	return base, nil
}

// checkOutput finds a bad destination before the downloads, not after.
func (p *project) checkOutput(o BuildOptions) error {
	if _, err := os.Stat(filepath.Dir(o.Output)); err != nil {
		return fmt.Errorf("write %s: %w", o.Output, err)
	}
	sources := []string{p.specPath, p.lockPath}
	for _, f := range p.spec.Files {
		sources = append(sources, p.local(f.Path))
	}
	for _, packages := range p.spec.Packages {
		for _, name := range packages.Files {
			sources = append(sources, p.local(name))
		}
	}
	for _, c := range p.spec.Components {
		sources = append(sources, p.local(c.Path))
	}
	for _, a := range p.spec.Addons {
		names := a.Manifests
		if c := a.AnyChart(); c != nil {
			names = slices.Concat(names, c.ValuesFiles, []string{c.Ref})
		}
		for _, name := range names {
			sources = append(sources, p.local(name))
		}
	}
	if slices.ContainsFunc(sources, func(source string) bool { return sameFile(source, o.Output) }) {
		return fmt.Errorf("%s is an input of this build; choose another name for the archive", o.Output)
	}
	return volume.CheckName(o.Output)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, _ := os.Stat(b)
	return err == nil && !first.IsDir() && os.SameFile(first, second)
}
