package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

// decoder turns a file into what kustomize should see. With none, the file is data and keeps its bytes.
type decoder func(data []byte) ([]byte, error)

func asYAML(data []byte) ([]byte, error) {
	text, err := objects.Text(data)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// asEnv leaves line ends to kustomize, which drops both kinds.
func asEnv(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// file puts what ref names into the snapshot. If ref is a URL, it becomes a file's name.
func (w *walker) file(root string, ref *string, decode decoder) error {
	path, data, err := w.read(root, *ref)
	if err == nil && decode != nil {
		data, err = decode(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", redact(*ref), err)
	}
	// A file that is also a generator's data must keep its bytes.
	if _, prepared := w.files.files[path]; !prepared || decode == nil {
		w.files.files[path] = data
	}
	if isURL(*ref) {
		*ref = filepath.Base(path)
	}
	return nil
}

func (w *walker) read(root, ref string) (path string, data []byte, err error) {
	if err := w.ctx.Err(); err != nil {
		return "", nil, err
	}
	if !isURL(ref) {
		return readLocal(root, ref)
	}
	data, err = w.download(ref)
	return filepath.Join(root, w.files.nameFor(ref)), data, err
}

// readLocal reads a file in or below root, and returns its path with links resolved.
func readLocal(root, ref string) (path string, data []byte, err error) {
	if strings.HasPrefix(filepath.Base(ref), "._") {
		return "", nil, errors.New("it is a file of macOS's own metadata; remove it from the list")
	}
	path, err = filepath.EvalSymlinks(localPath(root, ref))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, errors.New("there is no such file or folder; paths are relative to the kustomization")
	}
	if err != nil {
		return "", nil, err
	}
	if inside, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(inside) {
		return "", nil, errors.New("it is outside the kustomization's folder, which kustomize forbids; " +
			"move it in, or give its folder a kustomization and list that folder")
	}
	f, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	data, err = fetch.ReadAll(f, objects.MaxSize)
	return path, data, err
}

// resolveFolder returns a folder's absolute path with links resolved, as kustomize names it.
func resolveFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is a file; give the folder that has the kustomization", dir)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// generatorSources prepares the files of a ConfigMap's or a Secret's generator.
func (w *walker) generatorSources(root string, sources *types.KvPairSources) error {
	var errs []error
	for i, literal := range sources.LiteralSources {
		// Kustomize's own message would print all the literals, which may be secrets.
		if strings.Index(literal, "=") < 1 {
			errs = append(errs, fmt.Errorf("literal %d is not KEY=VALUE", i+1))
		}
	}
	for i := range sources.EnvSources {
		errs = append(errs, w.file(root, &sources.EnvSources[i], asEnv))
	}
	for i, source := range sources.FileSources {
		key, ref := splitFileSource(source)
		errs = append(errs, w.file(root, &ref, nil))
		sources.FileSources[i] = key + "=" + ref
	}
	return errors.Join(errs...)
}

// splitFileSource reads a generator's KEY=FILE, or a FILE whose name is the key.
func splitFileSource(source string) (key, ref string) {
	if key, ref, named := strings.Cut(source, "="); named && !isURL(source) {
		return key, ref
	}
	name, _, _ := strings.Cut(source, "?")
	return path.Base(name), source
}
