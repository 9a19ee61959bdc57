package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

var errHelm = errors.New("a kustomization cannot render a Helm chart here; " +
	"give the chart an add-on of its own, with `helm:` or `chart:`, and change it with `patches:`")

// walker follows a kustomization's references and fills a snapshot with what they name.
type walker struct {
	ctx      context.Context
	download func(url string) ([]byte, error)
	top      string
	files    *snapshot
	visited  map[folder]bool
	// deprecated is set once a kustomization has a field that kustomize warns of.
	deprecated bool
}

// folder is one use of a folder that has a kustomization.
type folder struct {
	path string
	// pluginsOf is set if the resources are plugins' settings. It is the folder
	// of the kustomization that runs them, which their paths are relative to.
	pluginsOf string
}

// walk prepares a kustomization and all that it refers to. It leaves cycles for kustomize to report.
func (w *walker) walk(f folder) error {
	if w.visited[f] {
		return nil
	}
	w.visited[f] = true
	name, err := kustomizationName(f.path)
	if err != nil {
		return err
	}
	if err := w.prepare(f, name); err != nil {
		shown, _ := filepath.Rel(w.top, filepath.Join(f.path, name))
		return fmt.Errorf("%s: %w", cmp.Or(filepath.ToSlash(shown), name), err)
	}
	return nil
}

func kustomizationName(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var found []string
	advice := "write one, or list plain manifests under the add-on's `manifests:`"
	for _, e := range entries {
		if slices.Contains(konfig.RecognizedKustomizationFileNames(), e.Name()) {
			found = append(found, e.Name())
		} else if strings.HasPrefix(strings.ToLower(e.Name()), "kustomi") && !e.IsDir() {
			advice = "if " + e.Name() + " is meant, rename it"
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%s has no kustomization.yaml; %s", dir, advice)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s has %s; keep only one", dir, strings.Join(found, " and "))
}

func (w *walker) prepare(f folder, name string) error {
	path, data, err := readLocal(f.path, name)
	if err != nil {
		return err
	}
	k, err := parseKustomization(data)
	if err != nil {
		return err
	}
	if len(k.HelmCharts) > 0 {
		return fmt.Errorf("helmCharts: %w", errHelm)
	}
	if f.pluginsOf != "" && !onlyResources(*k) {
		return errors.New("a folder of plugins may only list `resources`; write the plugins' final settings into their files")
	}
	if err := w.follow(f, k); err != nil {
		return err
	}
	w.deprecated = w.deprecated || len(*k.CheckDeprecatedFields()) > 0
	// Encoding drops `resources: []`, and kustomize refuses a file with no field at all.
	k.MetaData = cmp.Or(k.MetaData, &types.ObjectMeta{})
	w.files.kustomizations[path], err = json.Marshal(k)
	return err
}

func parseKustomization(data []byte) (*types.Kustomization, error) {
	text, err := objects.Text(data)
	if err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, err
	}
	k.FixKustomization()
	return &k, k.CheckEmpty()
}

// follow prepares what each field refers to, and rewrites the references in place.
func (w *walker) follow(f folder, k *types.Kustomization) error {
	var errs []error
	note := func(field string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", field, err))
		}
	}
	for i := range k.Resources {
		note("resources", w.resource(f, &k.Resources[i]))
	}
	for i := range k.Components {
		note("components", w.base(f, &k.Components[i]))
	}
	for _, plugins := range [][]string{k.Generators, k.Transformers, k.Validators} {
		for i := range plugins {
			note("plugins", w.plugin(f.path, &plugins[i]))
		}
	}
	for field, ref := range yamlReferences(k) {
		note(field, w.file(f.path, ref, asYAML))
	}
	if ref := k.OpenAPI["path"]; ref != "" {
		note("openapi", w.file(f.path, &ref, asYAML))
		k.OpenAPI["path"] = ref
	}
	for i := range k.ConfigMapGenerator {
		note("configMapGenerator", w.generatorSources(f.path, &k.ConfigMapGenerator[i].KvPairSources))
	}
	for i := range k.SecretGenerator {
		note("secretGenerator", w.generatorSources(f.path, &k.SecretGenerator[i].KvPairSources))
	}
	return errors.Join(errs...)
}

// resource prepares a manifest or a base.
func (w *walker) resource(f folder, ref *string) error {
	if isRepository(f.path, *ref) || isFolder(f.path, *ref) {
		return w.base(f, ref)
	}
	err := w.file(f.path, ref, func(data []byte) ([]byte, error) {
		text, err := asYAML(data)
		if err != nil {
			return nil, err
		}
		return text, w.checkResources(f, text)
	})
	if err != nil && isURL(*ref) && !hasManifestExtension(*ref) {
		return fmt.Errorf("%w; if this is a git repository, %s", err, cloneAdvice)
	}
	*ref = plainlyLocal(*ref)
	return err
}

// checkResources reads a manifest early, because kustomize buries the cause under its attempt to open a folder.
func (w *walker) checkResources(f folder, text []byte) error {
	if err := objects.CheckSeparated(text); err != nil {
		return err
	}
	resources, err := parseResources(text)
	if err != nil || f.pluginsOf == "" {
		return err
	}
	return w.pluginSettings(f.pluginsOf, resources)
}

func parseResources(text []byte) ([]*resource.Resource, error) {
	return provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
}

// base prepares a folder that has a kustomization of its own.
func (w *walker) base(f folder, ref *string) error {
	if isURL(*ref) || isRepository(f.path, *ref) {
		return fmt.Errorf("%s is a git repository, which the lock cannot pin; %s", redact(*ref), cloneAdvice)
	}
	if filepath.IsAbs(*ref) {
		return fmt.Errorf("%s is an absolute path; give the folder relative to the kustomization", *ref)
	}
	path, err := resolveFolder(filepath.Join(f.path, *ref))
	if err != nil {
		return err
	}
	*ref = plainlyLocal(*ref)
	return w.walk(folder{path: path, pluginsOf: f.pluginsOf})
}
