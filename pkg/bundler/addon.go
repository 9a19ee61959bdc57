package bundler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/addon/patch"
	"github.com/kubeferry/kubeferry/internal/bundler/kustomize"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// rendered is an add-on whose blob is in the cache.
type rendered struct {
	archive.Addon
	pin    lock.Addon
	images []imageref.Ref
	search
}

// draft is an add-on as its sources give it.
type draft struct {
	// objects are all that it may create with no site values, patched.
	objects []objects.Object
	// charts are its chart and then the enabled subcharts.
	charts []*chart.Metadata
	// images are those of its pod specs, but for the skipped ones.
	images, skipped []imageref.Ref
	warnings        []string
	// blob is what the bundle stores.
	blob []byte
}

// earlier is what the cluster has by the time an add-on is applied.
type earlier struct {
	namespaces []string
	apis       []string
}

func (e *earlier) add(all []objects.Object) {
	e.apis = append(e.apis, charts.Defined(all)...)
	for _, o := range all {
		if objects.IsNamespace(o) {
			e.namespaces = append(e.namespaces, o.GetName())
		}
	}
}

// renderAddons renders the spec's add-ons, using the downloads that kept pins.
// If frozen, nothing else may be downloaded.
func (p *project) renderAddons(ctx context.Context, kept *lock.Lock, frozen bool) (done []rendered, _ error) {
	before := &earlier{namespaces: []string{"default", "kube-system", "kube-public", "kube-node-lease"}}
	var errs []error
	for _, a := range p.spec.Addons {
		in := &inputs{project: p, kept: kept.Addon(a.Name).Downloads, frozen: frozen}
		r, err := in.render(ctx, a, before)
		if err != nil {
			errs = append(errs, fmt.Errorf("add-on %s: %w", a.Name, err))
			continue
		}
		done = append(done, r)
	}
	return done, errors.Join(errs...)
}

// render adds to before what the add-on brings.
func (in *inputs) render(ctx context.Context, a spec.Addon, before *earlier) (rendered, error) {
	draftOf := in.plainDraft
	if a.Helm != nil {
		draftOf = in.helmDraft
	}
	d, err := draftOf(ctx, a, *before)
	if err != nil {
		return rendered{}, err
	}
	if err := checkExtras(in.spec, d.objects); err != nil {
		return rendered{}, err
	}
	before.add(d.objects)
	found := d.search(a)
	for _, warning := range d.warnings {
		in.ui.Linef("warning: add-on %s: %s", a.Name, warning)
	}
	r := rendered{Addon: archive.Addon{Name: a.Name, Namespace: a.Namespace, Helm: a.Helm != nil}, images: d.images}
	r.search = found
	if len(d.charts) > 0 {
		r.Version = d.charts[0].Version
	}
	r.Objects.Size = int64(len(d.blob))
	r.Objects.Digest, err = in.cache.PutBytes(d.blob)
	r.pin = lock.Addon{Name: a.Name, Version: r.Version, Downloads: in.used, Objects: r.Objects.Digest}
	return r, err
}

// include adds patched objects to the draft, with their images. It changes their pull policies.
func (d *draft) include(a spec.Addon, all []objects.Object) error {
	skips := addon.Skips(a.SkipImages)
	images, warnings, err := objects.Offline(all, func(ref imageref.Ref) bool {
		skip := skips(ref)
		if skip {
			d.skipped = append(d.skipped, ref)
		}
		return skip
	})
	for _, o := range all {
		for _, fault := range objects.Faults(o) {
			warnings = append(warnings, fmt.Sprintf("the API server may refuse %s: %s", objects.Name(o), fault))
		}
	}
	for _, warning := range warnings {
		if !slices.Contains(d.warnings, warning) {
			d.warnings = append(d.warnings, warning)
		}
	}
	d.objects = append(d.objects, all...)
	d.images = append(d.images, images...)
	return err
}

// plainDraft drafts an add-on that reaches the site as finished objects.
func (in *inputs) plainDraft(ctx context.Context, a spec.Addon, before earlier) (draft, error) {
	d, err := in.finished(ctx, a, before, true)
	locked := in.lock.Addon(a.Name).Objects
	if a.Chart == nil || in.lock.Spec != in.spec.Digest() || err == nil && digest.FromBytes(d.blob) == locked {
		return d, err
	}
	// Release 0.1 showed templates no CRDs. Its locks hold until the spec or the chart changes.
	if older, err := in.finished(ctx, a, before, false); err == nil && digest.FromBytes(older.blob) == locked {
		return older, nil
	}
	return d, err
}

func (in *inputs) finished(ctx context.Context, a spec.Addon, before earlier, seeCRDs bool) (draft, error) {
	var d draft
	var all []objects.Object
	var err error
	if a.Chart != nil {
		all, err = in.renderChart(ctx, a, before, seeCRDs, &d)
	} else {
		all, err = in.complete(ctx, a, nil, before, &d)
	}
	if err != nil {
		return d, err
	}
	if err := errors.Join(objects.Certain(all, a.Namespace, in.kubernetes(a)), d.include(a, all)); err != nil {
		return d, err
	}
	d.blob, err = objects.Encode(all)
	return d, err
}

// complete adds an add-on's other objects to those of its chart, and patches them all.
func (in *inputs) complete(
	ctx context.Context, a spec.Addon, fromChart []objects.Object, before earlier, d *draft,
) ([]objects.Object, error) {
	others, err := in.others(ctx, a)
	if err != nil {
		return nil, err
	}
	all := d.withoutIdleHooks(slices.Concat(fromChart, others))
	if len(all) == 0 {
		return nil, errors.New(strings.Join(append([]string{"it has no objects"}, d.warnings...), "\n"))
	}
	isOwnNamespace := func(o objects.Object) bool { return objects.IsNamespace(o) && o.GetName() == a.Namespace }
	if !slices.Contains(before.namespaces, a.Namespace) && !slices.ContainsFunc(all, isOwnNamespace) {
		all = append(all, objects.Namespace(a.Namespace))
	}
	return all, addon.Patch(all, a.Namespace, "patch", patchesOf(a))
}

// others reads an add-on's kustomization and manifests.
func (in *inputs) others(ctx context.Context, a spec.Addon) (all []objects.Object, err error) {
	if a.Kustomize != "" {
		download := func(url string) ([]byte, error) { return in.read(ctx, url) }
		if all, err = kustomize.Build(ctx, in.local(a.Kustomize), download); err != nil {
			return nil, fmt.Errorf("kustomize %s: %w", a.Kustomize, err)
		}
	}
	for _, source := range a.Manifests {
		some, err := in.manifests(ctx, source)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	for _, o := range all {
		charts.QuoteWeight(o)
	}
	return all, nil
}

// withoutIdleHooks drops the hooks that no install runs. Applied as objects, they would migrate or wipe at once.
func (d *draft) withoutIdleHooks(all []objects.Object) []objects.Object {
	return slices.DeleteFunc(all, func(o objects.Object) bool {
		if !charts.Installs(o) && !charts.IsTest(o) {
			d.warnings = append(d.warnings, fmt.Sprintf(
				"%s is left out, as only Helm can run a %s hook; to have it run, give its chart as `helm:`",
				objects.Name(o), charts.Events(o)))
		}
		return !charts.Installs(o)
	})
}

// kubernetes returns the version that an add-on is for, or "" if the spec does not say.
func (in *inputs) kubernetes(a spec.Addon) string {
	if c := a.AnyChart(); c != nil {
		return cmp.Or(in.spec.Kubernetes, c.KubeVersion)
	}
	return in.spec.Kubernetes
}

func patchesOf(a spec.Addon) (patches []patch.ObjectPatch) {
	for _, p := range a.Patches {
		converted := patch.ObjectPatch{Target: patch.Target(p.Target), Merge: p.Merge}
		for _, operation := range p.JSON {
			converted.JSON = append(converted.JSON, patch.Operation(operation))
		}
		patches = append(patches, converted)
	}
	return patches
}

func reencode(v any) []byte {
	data, _ := json.Marshal(v) // The spec was decoded from JSON values.
	return data
}
