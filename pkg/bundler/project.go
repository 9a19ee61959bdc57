// Package bundler turns a spec into a lock, and a lock into an archive.
package bundler

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/bundler/cache"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/manifests"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// Options are what Lock and Build share. The zero value works in a folder that has a bundle.yaml.
type Options struct {
	Spec  string // default: bundle.yaml
	Lock  string // default: images.lock beside the spec
	Cache string // default: kubeferry in the user's cache folder
	archive.Network
	// Offline forbids the network: everything must be in the cache.
	Offline bool
	// Progress receives lines and bars for people. It may be nil.
	Progress io.Writer
}

// project is a spec and what is needed to act on it.
type project struct {
	spec     *spec.Spec
	specPath string
	lock     *lock.Lock // empty if there is none yet
	lockPath string
	client   *fetch.Client
	cache    *cache.Cache
	ui       *ui.Printer
	layers   layerClaims
}

func openProject(o Options) (p *project, err error) {
	p = &project{specPath: cmp.Or(o.Spec, "bundle.yaml"), ui: ui.New(o.Progress)}
	p.lockPath = cmp.Or(o.Lock, p.local("images.lock"))
	if p.client, err = newClient(o.Network, o.Offline); err != nil {
		return nil, err
	}
	if p.spec, err = spec.Load(p.specPath); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; write one with `bundle init`, or name it with -f", err)
	} else if err != nil {
		return nil, err
	}
	if p.lock, err = lock.Load(p.lockPath); errors.Is(err, fs.ErrNotExist) {
		p.lock = &lock.Lock{}
	} else if err != nil {
		return nil, fmt.Errorf("%w\nrestore the lock from version control, or delete it and run `bundle lock`", err)
	}
	p.cache, err = cache.Open(o.Cache)
	return p, err
}

func newClient(n archive.Network, offline bool) (*fetch.Client, error) {
	return fetch.New(fetch.Options{Mirrors: n.Mirrors, CAFiles: n.CAFiles, PlainHTTP: n.PlainHTTP, Offline: offline})
}

// local resolves a path that the spec gives.
func (p *project) local(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.specPath), filepath.FromSlash(path))
}

func (p *project) checkFresh() error {
	if p.lock.Spec == "" {
		return fmt.Errorf("there is no lock at %s; run `bundle lock`", p.lockPath)
	}
	if p.lock.Spec != p.spec.Digest() {
		return fmt.Errorf("%s is stale: %s has changed since; run `bundle lock`", p.lockPath, p.specPath)
	}
	return nil
}

// Init writes a commented spec for a Kubernetes version: the default release's if it is empty.
func Init(path, kubernetes string) error {
	kubernetes = catalog.Normalize(cmp.Or(kubernetes, catalog.Default()))
	if _, err := catalog.Release(kubernetes); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already; edit it, or name another file with -f", path)
	}
	text, err := manifests.Render("bundle.yaml.tmpl", kubernetes)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o644)
}
