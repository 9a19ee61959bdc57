package packages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// A dry run has a folder of its own, since it may run beside an install.
const (
	repositoryDir = "/var/cache/kubeferry-packages"
	dryRunDir     = repositoryDir + "-dry-run"
)

// repository is a folder of verified package files, which lasts for one run of the package manager.
type repository struct {
	dir string
	// files has the packages by their names in dir.
	files  map[string]archive.Package
	wanted []archive.Package
}

func (w work) withRepository(ctx context.Context, use func(repository) error) (err error) {
	r := repository{dir: repositoryDir, files: map[string]archive.Package{}, wanted: w.wanted()}
	if w.s.Run.DryRun {
		r.dir = dryRunDir
	}
	files := w.s.Host.Files
	if err := errors.Join(files.RemoveAll(r.dir), files.MkdirAll(r.dir, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.RemoveAll(r.dir)) }()
	for _, o := range w.offers {
		name := o.Name + "_" + o.File.Digest.Encoded()[:12] + "." + string(w.format)
		r.files[name] = o.Package
		if err := w.copy(ctx, o, path.Join(r.dir, name)); err != nil {
			return fmt.Errorf("copy the package %s: %w", o.Name, err)
		}
	}
	return use(r)
}

func (w work) copy(ctx context.Context, o offer, file string) error {
	content, err := w.s.Bundles.Open(ctx, o.bundle, o.File)
	if err != nil {
		return step.Advise(err, "bring the bundle and run `nodeinstall repair BUNDLE`")
	}
	defer content.Close()
	return w.s.Host.Files.Fill(file, 0o644, func(to io.Writer) error {
		_, err := blob.Copy(ctx, to, blob.Verify(content, o.File.Digest, o.File.Size))
		return err
	})
}

// Tidy removes what a killed run left.
func Tidy(files disk.FS) error {
	return errors.Join(files.RemoveAll(repositoryDir), files.RemoveAll(dryRunDir))
}
