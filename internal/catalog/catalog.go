// Package catalog says which images and binaries make up a Kubernetes release.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/manifests"
)

// Installer is the name under which a bundle carries nodeinstall itself.
const Installer = "nodeinstall"

// HelmFile is the name under which a bundle carries the Helm that installs its add-ons.
const HelmFile = "kubeferry-helm"

// Component is one core image, if Image is set, or one core download.
type Component struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Minimum     string            `json:"minimum"`
	Roles       []string          `json:"roles"`
	Image       string            `json:"image"`
	URL         string            `json:"url"`
	ChecksumURL string            `json:"checksumURL"`
	Install     string            `json:"install"`
	Extract     map[string]string `json:"extract"`
}

// Expand fills a component's name and version into text.
func (c Component) Expand(text string) string {
	return strings.NewReplacer("{name}", c.Name, "{version}", c.Version, "{number}", strings.TrimPrefix(c.Version, "v")).Replace(text)
}

type catalog struct {
	APIVersion  string                       `json:"apiVersion"`
	Kind        string                       `json:"kind"`
	Default     string                       `json:"default"`
	Releases    map[string]map[string]string `json:"releases"`
	Components  []Component                  `json:"components"`
	HelmVersion string                       `json:"helmVersion"`
	Helm        Component                    `json:"helm"`
	Extras      []Extra                      `json:"extras"`
}

var load = sync.OnceValue(func() (c catalog) {
	data, readErr := manifests.FS.ReadFile("catalog.yaml")
	doc, err := strictyaml.Decode("catalog.yaml", data, "Catalog", &c)
	if err == nil {
		err = doc.Err()
	}
	if err := errors.Join(readErr, err); err != nil {
		panic(err) // The file is embedded, so any test finds this.
	}
	return c
})

// Default returns the Kubernetes version of the default release.
func Default() string { return load().Default }

// Helm returns the component that only bundles with a Helm add-on have.
func Helm() Component {
	helm := load().Helm
	helm.Version = load().HelmVersion
	return helm
}

// Normalize returns a version as upstream tags it: with a lower-case "v" in front.
func Normalize(version string) string {
	return "v" + strings.TrimLeft(strings.TrimSpace(version), "vV")
}

// Exact reports whether a normalized version has all three numbers.
func Exact(version string) bool { return version != "" && semver.Canonical(version) == version }

// Release returns the components of a normalized Kubernetes version, and then those of some extras.
func Release(kubernetes string, extras ...string) ([]Component, error) {
	c := load()
	if !Exact(kubernetes) {
		return nil, fmt.Errorf("%q is not an exact Kubernetes version such as %s", kubernetes, c.Default)
	}
	versions, ok := c.Releases[semver.MajorMinor(kubernetes)]
	if !ok {
		minors := slices.SortedFunc(maps.Keys(c.Releases), semver.Compare)
		return nil, fmt.Errorf("this kubeferry supports Kubernetes %s to %s, not %s", minors[0], minors[len(minors)-1], kubernetes)
	}
	components := slices.Clone(c.Components)
	for i := range components {
		components[i].Version = cmp.Or(versions[components[i].Name], kubernetes)
	}
	optional, err := ExtraImages(extras...)
	return append(components, optional...), err
}
