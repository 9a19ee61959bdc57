package kustomize

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// plugin prepares an entry of `generators`, `transformers` or `validators`:
// a plugin's settings, or a file or folder of them.
func (w *walker) plugin(root string, entry *string) error {
	if inline, err := parseResources([]byte(*entry)); err == nil {
		return w.pluginSettings(root, inline)
	}
	return w.resource(folder{path: root, pluginsOf: root}, entry)
}

// onlyResources reports whether a kustomization passes its resources on
// unchanged. Any other could patch a URL into settings that were already checked.
func onlyResources(k types.Kustomization) bool {
	return reflect.DeepEqual(k, types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources})
}

func (w *walker) pluginSettings(root string, plugins []*resource.Resource) error {
	var errs []error
	for _, p := range plugins {
		if err := w.builtinPlugin(root, p); err != nil {
			errs = append(errs, fmt.Errorf("%s/%s: %w", p.GetKind(), p.GetName(), err))
		}
	}
	return errors.Join(errs...)
}

// pluginFiles has every field in which a built-in plugin names a file.
type pluginFiles struct {
	types.KvPairSources
	Path           string   `json:"path"`
	Paths          []string `json:"paths"`
	TargetFilePath string   `json:"targetFilePath"`
	Replacements   []struct {
		Path string `json:"path"`
	} `json:"replacements"`
}

func (p pluginFiles) yamlFiles() []string {
	refs := append([]string{p.Path, p.TargetFilePath}, slices.DeleteFunc(p.Paths, isInline)...)
	for _, replacement := range p.Replacements {
		refs = append(refs, replacement.Path)
	}
	return slices.DeleteFunc(refs, func(ref string) bool { return ref == "" })
}

// builtinPlugin refuses any other plugin, and prepares the files that this one reads.
func (w *walker) builtinPlugin(root string, p *resource.Resource) error {
	if p.GetApiVersion() != konfig.BuiltinPluginApiVersion {
		return errors.New("it is an exec or container plugin, and kubeferry runs no program; " +
			"run kustomize yourself, and list its output under the add-on's `manifests:`")
	}
	if p.GetKind() == "HelmChartInflationGenerator" {
		return errHelm
	}
	text, err := p.AsYAML()
	if err != nil {
		return err
	}
	var settings pluginFiles
	if err := yaml.Unmarshal(text, &settings); err != nil {
		return err
	}
	yamlFiles := settings.yamlFiles()
	refs := slices.Concat(yamlFiles, settings.EnvSources)
	for _, source := range settings.FileSources {
		_, ref := splitFileSource(source)
		refs = append(refs, ref)
	}
	if i := slices.IndexFunc(refs, isURL); i >= 0 {
		return fmt.Errorf("a plugin's settings cannot name the URL %s; "+
			"name it in the kustomization itself, such as under `patches`, or save the file beside it", redact(refs[i]))
	}
	errs := []error{w.generatorSources(root, &settings.KvPairSources)}
	for _, ref := range yamlFiles {
		errs = append(errs, w.file(root, &ref, asYAML))
	}
	return errors.Join(errs...)
}
