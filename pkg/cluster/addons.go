package cluster

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon/patch"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Addon is what a site sets in one of its bundles' add-ons. Only control planes' kits have it.
type Addon struct {
	// ValuesFiles are merged in order, and Values over them. Once parsed, Values holds them all.
	ValuesFiles []string       `json:"valuesFiles,omitempty"`
	Values      map[string]any `json:"values,omitempty"`
	// Patches apply after the bundle's.
	Patches []AddonPatch `json:"patches,omitempty"`
	// SkipImages are images that these settings name, and that nodes get from elsewhere than the bundle.
	SkipImages []string `json:"skipImages,omitempty"`
}

// AddonPatch is written as a patch in bundle.yaml is.
type AddonPatch = patch.ObjectPatch

// PatchTarget selects the objects of an AddonPatch.
type PatchTarget = patch.Target

// PatchOperation is one step of an AddonPatch.
type PatchOperation = patch.Operation

var addonPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$`)

func (c *Cluster) validateAddons(doc *strictyaml.Document, dir string) {
	for _, name := range slices.Sorted(maps.Keys(c.Addons)) {
		a, field := c.Addons[name], "addons."+name
		if !addonPattern.MatchString(name) {
			doc.Addf(field, "%q is not the name of an add-on, which has lower-case letters, digits and '-'", name)
		}
		a.inlineValues(doc, field, dir)
		for i := range a.Patches {
			a.Patches[i].Validate(doc, fmt.Sprintf("%s.patches[%d]", field, i))
		}
		for i, text := range a.SkipImages {
			ref, err := imageref.Parse(text)
			if err != nil {
				doc.Addf(fmt.Sprintf("%s.skipImages[%d]", field, i), "%v", err)
			}
			a.SkipImages[i] = ref.String()
		}
		c.Addons[name] = a
	}
}

// inlineValues reads the files, since a kit travels alone.
func (a *Addon) inlineValues(doc *strictyaml.Document, field, dir string) {
	if len(a.ValuesFiles) == 0 {
		return
	}
	var merged values.Values
	for i, name := range a.ValuesFiles {
		layer, err := values.Load(beside(dir, name))
		if err != nil {
			doc.Addf(fmt.Sprintf("%s.valuesFiles[%d]", field, i), "%v", err)
		}
		merged = values.Merge(merged, layer)
	}
	a.Values = values.Merge(merged, a.Values)
	a.ValuesFiles = nil
}
