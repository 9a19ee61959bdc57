package bundler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/bundler/helmchart"
	"github.com/kubeferry/kubeferry/internal/bundler/objects"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// rendered is an add-on whose objects are in the cache.
type rendered struct {
	archive.Addon
	pin    lock.Addon
	images []imageref.Ref
}

// renderAddons renders the spec's add-ons, using the downloads that kept pins.
// If frozen, nothing else may be downloaded.
func (p *project) renderAddons(ctx context.Context, kept *lock.Lock, frozen bool) (done []rendered, _ error) {
	namespaces := map[string]bool{"default": true, "kube-system": true, "kube-public": true, "kube-node-lease": true}
	var errs []error
	for _, a := range p.spec.Addons {
		in := &inputs{project: p, kept: kept.Addon(a.Name).Downloads, frozen: frozen}
		r, err := in.render(ctx, a, namespaces)
		if err != nil {
			errs = append(errs, fmt.Errorf("add-on %s: %w", a.Name, err))
			continue
		}
		done = append(done, r)
	}
	return done, errors.Join(errs...)
}

// render notes in namespaces those that the add-on creates.
func (in *inputs) render(ctx context.Context, a spec.Addon, namespaces map[string]bool) (r rendered, err error) {
	r.Addon = archive.Addon{Name: a.Name, Namespace: a.Namespace}
	all, version, err := in.patched(ctx, a, namespaces, time.Unix(0, 0))
	if err != nil {
		return r, err
	}
	if a.Chart != nil { // Every field of the second time differs, so that any use of the clock shows.
		again, _, err := in.patched(ctx, a, namespaces, time.Date(2001, 2, 3, 16, 5, 6, 7, time.UTC))
		if err != nil {
			return r, err
		}
		if fields := objects.Differences(all, again); len(fields) > 0 {
			return r, fmt.Errorf("the chart renders differently each time, so the bundle would not be reproducible:\n%s\n"+
				"give the random or time-dependent fields a value, or patch them out", strings.Join(fields, "\n"))
		}
	}
	images, warnings, err := objects.Offline(all, func(ref imageref.Ref) bool { return slices.Contains(a.SkipImages, ref.String()) })
	if err != nil {
		return r, err
	}
	for _, o := range all {
		namespaces[o.GetName()] = namespaces[o.GetName()] || objects.IsNamespace(o)
		for _, fault := range objects.Faults(o) {
			warnings = append(warnings, fmt.Sprintf("the API server may refuse %s: %s", objects.Name(o), fault))
		}
	}
	for _, warning := range warnings {
		in.ui.Linef("warning: add-on %s: %s", a.Name, warning)
	}
	data, err := objects.Encode(all)
	if err != nil {
		return r, err
	}
	r.Version, r.images, r.Objects.Size = version, images, int64(len(data))
	r.Objects.Digest, err = in.cache.PutBytes(data)
	r.pin = lock.Addon{Name: a.Name, Version: version, Downloads: in.used, Objects: r.Objects.Digest}
	return r, err
}

// patched returns an add-on's objects after its patches, and its chart's version.
func (in *inputs) patched(ctx context.Context, a spec.Addon, namespaces map[string]bool, now time.Time) (all []objects.Object, version string, err error) {
	if a.Chart != nil {
		if all, version, err = in.chart(ctx, a, now); err != nil {
			return nil, "", fmt.Errorf("chart %s: %w", a.Chart.Ref, err)
		}
	}
	for _, source := range a.Manifests {
		some, err := in.manifests(ctx, source)
		if err != nil {
			return nil, "", err
		}
		all = append(all, some...)
	}
	if len(all) == 0 {
		return nil, "", errors.New("it has no objects")
	}
	if !namespaces[a.Namespace] && !slices.ContainsFunc(all, func(o objects.Object) bool { return objects.IsNamespace(o) && o.GetName() == a.Namespace }) {
		all = append(all, objects.Namespace(a.Namespace))
	}
	var errs []error
	for i, patch := range a.Patches {
		if err := objects.Patch(all, a.Namespace, objects.Target(patch.Target), editOf(patch)); err != nil {
			errs = append(errs, fmt.Errorf("patch %d, for %s: %w", i+1, strings.TrimSuffix(patch.Target.Kind+"/"+patch.Target.Name, "/"), err))
		}
	}
	return all, version, errors.Join(errs...)
}

func editOf(patch spec.Patch) objects.Edit {
	if len(patch.JSON) > 0 {
		return objects.JSONPatch(reencode(patch.JSON))
	}
	return objects.MergePatch(reencode(patch.Merge))
}

func reencode(v any) []byte {
	data, _ := json.Marshal(v) // The spec was decoded from JSON values.
	return data
}

func (in *inputs) chart(ctx context.Context, a spec.Addon, now time.Time) (_ []objects.Object, version string, err error) {
	c := a.Chart
	release := helmchart.Release{
		Name: a.Name, Namespace: a.Namespace, APIVersions: c.APIVersions, Now: now,
		KubeVersion: cmp.Or(c.KubeVersion, in.spec.Kubernetes, catalog.Default()),
	}
	if !spec.IsURL(c.Ref) {
		release.Path = in.local(c.Ref)
	} else if release.Packed, err = in.download(ctx, c.Ref, c); err != nil {
		return nil, "", err
	}
	for _, source := range c.ValuesFiles {
		data, err := in.read(ctx, source)
		if err == nil {
			data, err = objects.Text(data)
		}
		if err != nil {
			return nil, "", fmt.Errorf("values %s: %w", source, err)
		}
		release.Values = append(release.Values, data)
	}
	release.Values = append(release.Values, reencode(c.Values))
	all, version, err := release.Render(ctx)
	if err == nil && c.Version != "" && !helmchart.SameVersion(c.Version, version) {
		err = fmt.Errorf("it has version %s, not %s", version, c.Version)
	}
	return all, version, err
}
