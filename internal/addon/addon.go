// Package addon turns what a bundle stores of an add-on into the objects for
// one site. The desk, `site check` and the nodes all do that here, so they agree.
package addon

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/addon/patch"
)

// Stored is an add-on as a bundle has it: finished objects, or a chart.
type Stored struct {
	Name, Namespace string
	Objects         []objects.Object
	Helm            *Helm
}

// Helm is a chart that is rendered on site, and so holds nothing that it generates.
type Helm struct {
	Chart  charts.Files    `json:"chart"`
	Values json.RawMessage `json:"values"`
	// KubeVersion and APIVersions stand in for a cluster where there is none.
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// OwnsNamespace is false if the cluster or an earlier add-on has the namespace.
	OwnsNamespace bool `json:"ownsNamespace,omitempty"`
	// Manifests follow the release. Patches have not been applied to them yet.
	Manifests  []objects.Object    `json:"manifests,omitempty"`
	Patches    []patch.ObjectPatch `json:"patches,omitempty"`
	SkipImages []string            `json:"skipImages,omitempty"`
	// Objects names what the add-on has with no site values.
	Objects []ID `json:"objects"`
}

// Decode reads an add-on's blob.
func Decode(name, namespace string, helm bool, data []byte) (Stored, error) {
	stored := Stored{Name: name, Namespace: namespace}
	var into any = &stored.Objects
	if helm {
		stored.Helm = &Helm{}
		into = stored.Helm
	}
	if err := json.Unmarshal(data, into); err != nil {
		return stored, fmt.Errorf("read add-on %s: %w", name, err)
	}
	return stored, nil
}

// IDs names what the add-on has with no site values.
func (s Stored) IDs() []ID {
	if s.Helm != nil {
		return s.Helm.Objects
	}
	return IDs(s.Objects, s.Namespace)
}

// IDs names some objects.
func IDs(all []objects.Object, namespace string) (ids []ID) {
	for _, o := range all {
		ids = append(ids, IDOf(o, namespace))
	}
	return ids
}

// Patch applies patches in place, and names each that fails as "LABEL N".
func Patch(all []objects.Object, namespace, label string, patches []patch.ObjectPatch) error {
	var errs []error
	for i, p := range patches {
		if err := objects.Patch(all, namespace, objects.Target(p.Target), editOf(p)); err != nil {
			errs = append(errs, fmt.Errorf("%s %d, for %s: %w", label, i+1, p.Target, err))
		}
	}
	return errors.Join(errs...)
}

func editOf(p patch.ObjectPatch) objects.Edit {
	if len(p.JSON) > 0 {
		return objects.JSONPatch(reencode(p.JSON))
	}
	return objects.MergePatch(reencode(p.Merge))
}

func reencode(v any) []byte {
	data, _ := json.Marshal(v) // It was decoded from JSON values.
	return data
}

func clone(all []objects.Object) (copies []objects.Object) {
	for _, o := range all {
		copies = append(copies, o.DeepCopy())
	}
	return copies
}
