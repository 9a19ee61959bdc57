package bundler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/bundler/helmchart"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// renderChart returns a `chart` add-on's patched objects, if they are the same each time.
func (in *inputs) renderChart(
	ctx context.Context, a spec.Addon, before earlier, seeCRDs bool, d *draft,
) ([]objects.Object, error) {
	release, err := in.release(ctx, a)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", a.Chart.Ref, err)
	}
	if seeCRDs {
		release.OwnCRDs = true
		release.APIVersions = slices.Concat(release.APIVersions, before.apis)
	}
	render := func(d *draft) ([]objects.Object, error) {
		rendering, err := release.Render(ctx)
		if err != nil {
			return nil, fmt.Errorf("chart %s: %w", a.Chart.Ref, err)
		}
		d.charts = rendering.Charts
		return in.complete(ctx, a, charts.InstallOrder(rendering.Objects), before, d)
	}
	all, err := render(d)
	if err != nil {
		return nil, err
	}
	release.Again = true
	again, err := render(&draft{})
	if err != nil {
		return nil, err
	}
	if fields := objects.Differences(all, again); len(fields) > 0 {
		return nil, fmt.Errorf("the chart renders differently each time, so the bundle would not be reproducible:\n%s\n"+
			"write `helm:` in place of `chart:` to have each site generate its own, or give those fields a value",
			strings.Join(fields, "\n"))
	}
	return all, nil
}

// helmDraft drafts an add-on that is rendered on site. Rendering it here finds its images and its faults.
func (in *inputs) helmDraft(ctx context.Context, a spec.Addon, before earlier) (draft, error) {
	var d draft
	stored, err := in.storedHelm(ctx, a, before, &d)
	if err != nil {
		return d, err
	}
	cluster := addon.Cluster{KubeVersion: in.kubeVersion(a.Helm), APIVersions: before.apis}
	rendering, err := stored.Render(ctx, cluster)
	if err != nil {
		return d, fmt.Errorf("chart %s: %w", a.Helm.Ref, err)
	}
	d.charts = rendering.Charts
	if err := in.includeRendering(a, stored, rendering, &d); err != nil {
		return d, err
	}
	stored.Helm.Objects = addon.IDs(d.objects, a.Namespace)
	cluster.Upgrade = true
	if rendering, err = stored.Render(ctx, cluster); err != nil { // It may need what only the cluster has.
		d.warnings = append(d.warnings, "the chart does not render as an upgrade without its cluster, "+
			"so an image that only an upgrade uses would be missing; list any such under images")
	} else if err := in.includeRendering(a, stored, rendering, &d); err != nil {
		return d, fmt.Errorf("in an upgrade: %w", err)
	}
	d.blob, err = json.Marshal(stored.Helm)
	return d, cmp.Or(context.Cause(ctx), err)
}

func (in *inputs) includeRendering(a spec.Addon, stored addon.Stored, rendering charts.Rendering, d *draft) error {
	parts, err := stored.Assemble(rendering)
	if err != nil {
		return err
	}
	if len(rendering.Objects) == 0 {
		return errors.New("its chart has no objects")
	}
	return errors.Join(parts.Certain(a.Namespace, in.kubernetes(a)), d.include(a, parts.All()))
}

func (in *inputs) storedHelm(ctx context.Context, a spec.Addon, before earlier, d *draft) (addon.Stored, error) {
	release, err := in.release(ctx, a)
	if err != nil {
		return addon.Stored{}, fmt.Errorf("chart %s: %w", a.Helm.Ref, err)
	}
	values, err := charts.MergeValues(release.Values...)
	if err != nil {
		return addon.Stored{}, fmt.Errorf("chart %s: %w", a.Helm.Ref, err)
	}
	manifests, err := in.others(ctx, a)
	helm := &addon.Helm{
		Chart: release.Chart, Values: reencode(values),
		KubeVersion: a.Helm.KubeVersion, APIVersions: a.Helm.APIVersions,
		OwnsNamespace: !slices.Contains(before.namespaces, a.Namespace),
		Manifests:     d.withoutIdleHooks(manifests), Patches: patchesOf(a), SkipImages: a.SkipImages,
	}
	return addon.Stored{Name: a.Name, Namespace: a.Namespace, Helm: helm}, err
}

func (in *inputs) kubeVersion(c *spec.Chart) string {
	return cmp.Or(c.KubeVersion, in.spec.Kubernetes, catalog.Default())
}

// release reads an add-on's chart and values.
func (in *inputs) release(ctx context.Context, a spec.Addon) (charts.Release, error) {
	c := a.AnyChart()
	r := charts.Release{Name: a.Name, Namespace: a.Namespace, APIVersions: c.APIVersions, KubeVersion: in.kubeVersion(c)}
	files, err := in.chartFiles(ctx, c, 0)
	if err != nil {
		return r, err
	}
	if !spec.IsURL(c.Ref) { // A checkout's line ends must not reach the lock.
		files = files.UnixLines(func(name string) bool {
			return a.Helm != nil || strings.Contains("/"+name, "/templates/")
		})
	}
	r.Chart = files.Offline()
	for _, source := range c.ValuesFiles {
		data, err := in.read(ctx, source)
		if err == nil {
			data, err = objects.Text(data)
		}
		if err != nil {
			return r, fmt.Errorf("values %s: %w", source, err)
		}
		r.Values = append(r.Values, data)
	}
	r.Values = append(r.Values, reencode(c.Values))
	return r, nil
}

// chartFiles reads a chart, and the dependencies that it lacks. depth counts the charts that depend on it.
func (in *inputs) chartFiles(ctx context.Context, c *spec.Chart, depth int) (charts.Files, error) {
	files, err := in.ownFiles(ctx, c)
	if err != nil {
		return nil, err
	}
	loaded, err := files.Load()
	if err != nil {
		return nil, fmt.Errorf("load the chart: %w", err)
	}
	if c.Version != "" && !helmchart.SameVersion(c.Version, loaded.Metadata.Version) {
		return nil, fmt.Errorf("it has version %s, not %s", loaded.Metadata.Version, c.Version)
	}
	return in.withDependencies(ctx, c, files, loaded, depth)
}

func (in *inputs) ownFiles(ctx context.Context, c *spec.Chart) (charts.Files, error) {
	if !spec.IsURL(c.Ref) {
		return charts.Read(in.local(c.Ref))
	}
	packed, err := in.download(ctx, c.Ref, c)
	if err != nil {
		return nil, err
	}
	return charts.Unpack(bytes.NewReader(packed))
}
