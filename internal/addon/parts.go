package addon

import (
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// Parts are an add-on's objects, by who applies them and when.
type Parts struct {
	// Before has the release's namespace, which Helm needs first, and the
	// chart's crds folder, which Helm would never update.
	Before []objects.Object
	// Release is what Helm applies, with its hooks.
	Release []objects.Object
	// After has a Helm add-on's manifests, or all of another add-on.
	After []objects.Object
	// Tests are for `helm test`. They are not patched, and their images are not bundled.
	Tests []objects.Object
}

// All returns the objects that an install, an update or a removal may create.
func (p Parts) All() []objects.Object { return slices.Concat(p.Before, p.Release, p.After) }

// Cluster is what a chart may know of the cluster.
type Cluster struct {
	KubeVersion string
	APIVersions []string
	// Upgrade is true if the release exists already.
	Upgrade bool
}

// Render renders a Helm add-on's chart, with more values over the bundle's.
func (s Stored) Render(ctx context.Context, c Cluster, values ...[]byte) (charts.Rendering, error) {
	return charts.Release{
		Chart: s.Helm.Chart, Name: s.Name, Namespace: s.Namespace,
		Values:      append([][]byte{s.Helm.Values}, values...),
		KubeVersion: c.KubeVersion, APIVersions: slices.Concat(c.APIVersions, s.Helm.APIVersions),
		OwnCRDs: true, Upgrade: c.Upgrade,
	}.Render(ctx)
}

// Assemble sorts copies of a chart's objects and the add-on's manifests into parts, and applies the bundle's patches.
func (s Stored) Assemble(rendered charts.Rendering) (Parts, error) {
	var p Parts
	isOwnNamespace := func(o objects.Object) bool { return objects.IsNamespace(o) && o.GetName() == s.Namespace }
	for _, o := range rendered.Objects {
		switch {
		case slices.Contains(rendered.CRDs, o) || isOwnNamespace(o):
			p.Before = append(p.Before, o.DeepCopy())
		case charts.IsTest(o):
			p.Tests = append(p.Tests, o.DeepCopy())
		default:
			p.Release = append(p.Release, o.DeepCopy())
		}
	}
	for _, o := range clone(s.Helm.Manifests) {
		if isOwnNamespace(o) || IDOf(o, "").IsCRD() {
			p.Before = append(p.Before, o)
		} else {
			p.After = append(p.After, o)
		}
	}
	if s.Helm.OwnsNamespace && !slices.ContainsFunc(p.Before, isOwnNamespace) {
		p.Before = append(p.Before, objects.Namespace(s.Namespace))
	}
	return p, Patch(p.All(), s.Namespace, "patch", s.Helm.Patches)
}

// Certain names what every cluster of a version would refuse. With no version, it is what all versions would.
func (p Parts) Certain(namespace, kubernetes string) error {
	var errs []error
	// A hook may stand in for another object of its name until that is made.
	lasting := slices.DeleteFunc(p.All(), func(o objects.Object) bool {
		if !slices.Contains(p.Release, o) || charts.Events(o) == "" {
			return false
		}
		errs = append(errs, objects.Certain([]objects.Object{o}, namespace, kubernetes))
		return true
	})
	return errors.Join(append(errs, objects.Certain(lasting, namespace, kubernetes))...)
}
