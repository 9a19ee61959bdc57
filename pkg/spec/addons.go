package spec

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Addon is a set of Kubernetes objects, a Helm release, or both.
type Addon struct {
	Name string `json:"name"`
	// Namespace is for objects that name none: by default, "default".
	Namespace string `json:"namespace,omitempty"`
	// Chart is rendered to plain objects when the bundle is built.
	Chart *Chart `json:"chart,omitempty"`
	// Helm travels as a chart, and becomes a Helm release on site.
	Helm *Chart `json:"helm,omitempty"`
	// Kustomize is a folder that has a kustomization.
	Kustomize string `json:"kustomize,omitempty"`
	// Manifests are files, folders or URLs. They follow the other objects.
	Manifests []string `json:"manifests,omitempty"`
	Patches   []Patch  `json:"patches,omitempty"`
	// SkipImages are images that the objects name but the bundle should not carry.
	SkipImages []string `json:"skipImages,omitempty"`
	// DiscoverImages also bundles the images that are named outside pod specs.
	// By default it is true for Helm and Kustomize.
	DiscoverImages *bool `json:"discoverImages,omitempty"`
}

// AnyChart returns Chart or Helm, whichever is set, or nil.
func (a Addon) AnyChart() *Chart { return cmp.Or(a.Chart, a.Helm) }

// NeedsHelm reports whether any add-on becomes a Helm release.
func (s *Spec) NeedsHelm() bool {
	return slices.ContainsFunc(s.Addons, func(a Addon) bool { return a.Helm != nil })
}

// Discovers applies the default of DiscoverImages.
func (a Addon) Discovers() bool {
	if a.DiscoverImages != nil {
		return *a.DiscoverImages
	}
	return a.Helm != nil || a.Kustomize != ""
}

// Chart is a Helm chart. The release has the add-on's name.
type Chart struct {
	// Ref is a folder, a .tgz, the URL of a .tgz, oci://REPOSITORY, or a
	// chart repository's URL followed by /NAME.
	Ref string `json:"ref" yaml:"shorthand"`
	// Version is exact. A chart repository and a registry need it.
	Version string `json:"version,omitempty"`
	// Namespace is another place to give the add-on's namespace.
	Namespace string `json:"namespace,omitempty"`
	// ValuesFiles are merged in order, and Values over them.
	ValuesFiles []string       `json:"valuesFiles,omitempty"`
	Values      map[string]any `json:"values,omitempty"`
	// KubeVersion is the version that templates see: by default the bundle's,
	// or the default release's.
	KubeVersion string `json:"kubeVersion,omitempty"`
	// APIVersions are added to those that templates see.
	APIVersions []string `json:"apiVersions,omitempty"`
}

// IsURL reports whether a manifest or a chart is downloaded, and not read from disk.
func IsURL(source string) bool { return strings.Contains(source, "://") }

// InRegistry reports whether the chart is an OCI artifact.
func (c *Chart) InRegistry() bool { return strings.HasPrefix(c.Ref, "oci://") }

// InRepository reports whether the chart is looked up in a chart repository's index.
func (c *Chart) InRepository() bool {
	u, err := url.Parse(c.Ref)
	return err == nil && IsURL(c.Ref) && !c.InRegistry() && !strings.HasSuffix(u.Path, ".tgz") && !strings.HasSuffix(u.Path, ".tar.gz")
}

// An add-on's name becomes part of its objects' names, so Kubernetes' rule holds.
var labelPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func checkLabel(doc *strictyaml.Document, field, name string, limit int) {
	if !labelPattern.MatchString(name) || len(name) > limit {
		doc.Addf(field, "%q is not a valid name; use lower-case letters, digits and '-', at most %d", name, limit)
	}
}

func (s *Spec) validateAddons(doc *strictyaml.Document) {
	names := map[string]bool{}
	for i := range s.Addons {
		a, field := &s.Addons[i], fmt.Sprintf("addons[%d]", i)
		checkLabel(doc, field+".name", a.Name, 53) // Helm's limit
		if names[a.Name] {
			doc.Addf(field+".name", "%q is the name of an earlier add-on too", a.Name)
		}
		names[a.Name] = true
		a.validateSources(doc, field)
		a.Namespace = cmp.Or(a.Namespace, "default")
		checkLabel(doc, field+".namespace", a.Namespace, 63)
		for j := range a.Manifests {
			checkSource(doc, fmt.Sprintf("%s.manifests[%d]", field, j), &a.Manifests[j])
		}
		for j := range a.Patches {
			a.Patches[j].validate(doc, fmt.Sprintf("%s.patches[%d]", field, j))
		}
		for j := range a.SkipImages {
			checkImage(doc, fmt.Sprintf("%s.skipImages[%d]", field, j), &a.SkipImages[j])
		}
	}
}

func (a *Addon) validateSources(doc *strictyaml.Document, field string) {
	switch {
	case a.Chart != nil && a.Helm != nil:
		doc.Addf(field, "has both chart and helm; keep one")
	case a.AnyChart() != nil && a.Kustomize != "":
		doc.Addf(field, "has both a chart and kustomize; make two add-ons")
	case a.Chart != nil:
		a.validateChart(doc, field, "chart")
	case a.Helm != nil:
		a.validateChart(doc, field, "helm")
	case IsURL(a.Kustomize):
		doc.Addf(field+".kustomize", "is a URL; clone the repository, and give the folder")
	case a.Kustomize != "":
		checkSource(doc, field+".kustomize", &a.Kustomize)
	case len(a.Manifests) == 0:
		doc.Addf(field, "needs manifests, helm, chart or kustomize")
	}
}

func (a *Addon) validateChart(doc *strictyaml.Document, field, key string) {
	c := a.AnyChart()
	c.validate(doc, field+"."+key)
	if a.Namespace != "" && c.Namespace != "" && a.Namespace != c.Namespace {
		doc.Addf(field+".namespace", "differs from %s.namespace; keep one", key)
	}
	a.Namespace = cmp.Or(a.Namespace, c.Namespace)
	c.Namespace = ""
}

func checkSource(doc *strictyaml.Document, field string, source *string) {
	switch {
	case *source == "":
		doc.Addf(field, "missing")
	case IsURL(*source):
		checkURL(doc, field, *source)
	default:
		*source = strings.ReplaceAll(*source, `\`, "/")
	}
}

func (c *Chart) validate(doc *strictyaml.Document, field string) {
	c.Ref = strings.TrimSuffix(c.Ref, "/")
	if repository, ok := strings.CutPrefix(c.Ref, "oci://"); !ok {
		checkSource(doc, field+".ref", &c.Ref)
	} else if _, err := imageref.Parse(repository); err != nil {
		doc.Addf(field+".ref", "%v", err)
	} else if strings.Contains(path.Base(repository), ":") {
		doc.Addf(field+".ref", "has a tag or a digest; give the tag as version, and the lock will pin it")
	}
	if c.Version == "" && (c.InRegistry() || c.InRepository()) {
		doc.Addf(field+".version", "missing; a chart from a repository or a registry needs an exact version")
	} else if c.Version != "" && !semver.IsValid(catalog.Normalize(c.Version)) {
		doc.Addf(field+".version", "%q is not an exact version such as 1.2.3", c.Version)
	}
	if c.KubeVersion != "" {
		if c.KubeVersion = catalog.Normalize(c.KubeVersion); !catalog.Exact(c.KubeVersion) {
			doc.Addf(field+".kubeVersion", "%q is not an exact version such as %s", c.KubeVersion, catalog.Default())
		}
	}
	for i := range c.ValuesFiles {
		checkSource(doc, fmt.Sprintf("%s.valuesFiles[%d]", field, i), &c.ValuesFiles[i])
	}
}
