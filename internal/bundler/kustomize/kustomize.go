// Package kustomize builds a kustomization, with no network and no other program.
//
// Kustomize's loader fetches URLs and runs git, and cannot be replaced. So a
// build first follows every reference itself, and kustomize then sees only a
// snapshot of files in which no reference is remote.
package kustomize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// Build returns the objects that `kubectl kustomize dir` prints. Files that are
// named by an http or https URL are read through download.
func Build(ctx context.Context, dir string, download func(url string) ([]byte, error)) ([]objects.Object, error) {
	root, err := resolveFolder(dir)
	if err != nil {
		return nil, err
	}
	w := &walker{ctx: ctx, download: download, top: root, files: newSnapshot(), visited: map[folder]bool{}}
	if err := w.walk(folder{path: root}); err != nil {
		return nil, err
	}
	text, err := run(w.files, root, w.deprecated)
	if err != nil {
		return nil, errors.New(w.files.withURLs(err.Error()))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return objects.Parse(text)
}

// running guards the process-wide state that a run changes: kustomize's schema, and stderr.
var running sync.Mutex

func run(files *snapshot, root string, quiet bool) (_ []byte, err error) {
	running.Lock()
	defer running.Unlock()
	// One kustomization's `openapi` field must not change how the next is patched.
	defer openapi.ResetOpenAPI()
	if quiet {
		restore, err := muteStderr()
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	defer func() {
		// Kustomize panics on some bad input, such as a malformed schema.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize cannot read its input: %v; check the patches and the `openapi` field", cause)
		}
	}()
	options := krusty.MakeDefaultOptions() // Helm and all but the built-in plugins are off.
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(files, root)
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// muteStderr hides the warnings on deprecated fields, which kustomize prints
// straight to os.Stderr and the standard logger. Rewriting those fields would
// change the order of patches, and `vars` has no equivalent. A writer that was
// given os.Stderr earlier is not affected.
func muteStderr() (restore func(), _ error) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	stderr, logged := os.Stderr, log.Writer()
	os.Stderr = null
	log.SetOutput(io.Discard)
	return func() {
		os.Stderr = stderr
		log.SetOutput(logged)
		null.Close()
	}, nil
}
