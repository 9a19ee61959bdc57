// Package helmchart finds and renders Helm charts, with no cluster.
package helmchart

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kubeferry/kubeferry/internal/bundler/objects"
)

// MaxSize limits a packed chart and a chart repository's index. Helm limits an
// unpacked chart to 100 MiB.
const MaxSize = 128 << 20

// Release is a chart and all that its templates can see.
type Release struct {
	// The chart is the .tgz in Packed, or else the folder or .tgz at Path.
	Packed []byte
	Path   string

	Name, Namespace string
	// Values are YAML documents; later ones win.
	Values      [][]byte
	KubeVersion string
	APIVersions []string
	Now         time.Time
}

// Render returns the objects that `helm install` would create, in its order,
// and the chart's version.
func (r Release) Render(ctx context.Context) (_ []objects.Object, version string, _ error) {
	c, err := r.load()
	if err != nil {
		return nil, "", fmt.Errorf("load the chart: %w", err)
	}
	top, err := r.scope(c)
	if err != nil {
		return nil, "", err
	}
	renderer := engine.Engine{CustomTemplateFuncs: template.FuncMap{"now": func() time.Time { return r.Now }}}
	files, err := renderer.RenderWithContext(ctx, c, top)
	if err != nil {
		return nil, "", err
	}
	for _, crd := range c.CRDObjects() {
		files[strings.ReplaceAll(crd.Filename, `\`, "/")] = string(crd.File.Data)
	}
	var all []objects.Object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		some, err := objects.Parse([]byte(files[name]))
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, some...)
	}
	return installOrder(all), c.Metadata.Version, nil
}

func (r Release) load() (*chart.Chart, error) {
	if r.Path == "" {
		return loader.LoadArchive(bytes.NewReader(r.Packed))
	}
	c, err := loader.Load(r.Path)
	if err == nil {
		unixLines(c)
	}
	return c, err
}

// unixLines keeps a checkout's line ends out of the checksums that templates take of each other.
func unixLines(c *chart.Chart) {
	for _, t := range c.Templates {
		t.Data = bytes.ReplaceAll(t.Data, []byte("\r\n"), []byte("\n"))
	}
	for _, sub := range c.Dependencies() {
		unixLines(sub)
	}
}

// scope checks the chart as `helm install` does, and returns the templates' dot.
func (r Release) scope(c *chart.Chart) (common.Values, error) {
	if c.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", c.Name())
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			return nil, fmt.Errorf("its dependency %s is not in charts/; run `helm dependency build`", wanted.Name)
		}
	}
	if c.Metadata.KubeVersion != "" && !chartutil.IsCompatibleRange(c.Metadata.KubeVersion, r.KubeVersion) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, not %s", c.Metadata.KubeVersion, r.KubeVersion)
	}
	kubeVersion, err := common.ParseKubeVersion(r.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *kubeVersion, append(apiVersions(*kubeVersion), r.APIVersions...)
	values := map[string]any{}
	for _, text := range r.Values {
		layer, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("read its values: %w", err)
		}
		values = loader.MergeMaps(values, layer)
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return nil, err
	}
	dropRemoteSchemas(c)
	return commonutil.ToRenderValues(c, values, common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}, capabilities)
}
