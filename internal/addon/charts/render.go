package charts

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// Release is a chart and all that its templates can see.
type Release struct {
	Chart           Files
	Name, Namespace string
	// Values are YAML documents; later ones win.
	Values      [][]byte
	KubeVersion string
	APIVersions []string
	// OwnCRDs lets templates see the kinds in the chart's crds folder, which Helm installs first.
	OwnCRDs bool
	Upgrade bool
	// Again changes the result of every function that is random or reads the clock.
	Again bool
}

// Rendering is what a chart gives.
type Rendering struct {
	// Charts are the chart and then its enabled subcharts.
	Charts []*chart.Metadata
	// Objects are in the order of their files' names, with every hook.
	Objects []objects.Object
	// CRDs are those of Objects that come from a crds folder.
	CRDs []objects.Object
}

// texts is a Rendering before it is parsed.
type texts struct {
	Charts    []*chart.Metadata
	Templates map[string]string
	CRDs      map[string]string
}

// Render runs Helm's engine within the limits of time and memory.
func (r Release) Render(ctx context.Context) (Rendering, error) {
	rendered, err := r.renderApart(ctx)
	if err != nil {
		return Rendering{}, err
	}
	result := Rendering{Charts: rendered.Charts}
	files := map[string]string{}
	maps.Copy(files, rendered.Templates)
	maps.Copy(files, rendered.CRDs)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		some, err := Parse(files[name])
		if err != nil {
			return Rendering{}, fmt.Errorf("%s: %w", name, err)
		}
		result.Objects = append(result.Objects, some...)
		if _, isCRD := rendered.CRDs[name]; isCRD {
			result.CRDs = append(result.CRDs, some...)
		}
	}
	return result, nil
}

// Parse reads rendered text, split into documents as Helm splits it.
func Parse(text string) ([]objects.Object, error) {
	documents := releaseutil.SplitManifests(text)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	var all []objects.Object
	for _, name := range names {
		some, err := objects.Parse([]byte(documents[name]))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	for _, o := range all {
		QuoteWeight(o)
	}
	return all, nil
}

// MergeValues merges YAML documents as `helm -f` does.
func MergeValues(layers ...[]byte) (map[string]any, error) {
	values := map[string]any{}
	for _, text := range layers {
		layer, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("read its values: %w", err)
		}
		values = loader.MergeMaps(values, layer)
	}
	return values, nil
}

func (r Release) renderHere() (texts, error) {
	c, err := r.Chart.Load()
	if err != nil {
		return texts{}, fmt.Errorf("load the chart: %w", err)
	}
	if err := r.check(c); err != nil {
		return texts{}, err
	}
	values, err := MergeValues(r.Values...)
	if err != nil {
		return texts{}, err
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return texts{}, err
	}
	result := texts{Charts: metadata(c), CRDs: map[string]string{}}
	for _, crd := range c.CRDObjects() {
		result.CRDs[strings.ReplaceAll(crd.Filename, `\`, "/")] = string(crd.File.Data)
	}
	capabilities, err := r.capabilities(result.CRDs)
	if err != nil {
		return texts{}, err
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	if r.Upgrade {
		options = common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 2, IsUpgrade: true}
	}
	top, err := commonutil.ToRenderValues(c, values, options, capabilities)
	if err != nil {
		return texts{}, err
	}
	renderer := engine.Engine{CustomTemplateFuncs: repeatable(r.Again)}
	result.Templates, err = renderer.RenderWithContext(context.Background(), c, top) // It is stopped with its process.
	maps.DeleteFunc(result.Templates, func(name, _ string) bool { return path.Base(name) == "NOTES.txt" })
	return result, err
}

// check refuses what `helm install` does.
func (r Release) check(c *chart.Chart) error {
	if c.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which cannot be installed", c.Name())
	}
	if c.Metadata.KubeVersion != "" && !chartutil.IsCompatibleRange(c.Metadata.KubeVersion, r.KubeVersion) {
		return fmt.Errorf("the chart needs Kubernetes %s, not %s", c.Metadata.KubeVersion, r.KubeVersion)
	}
	return nil
}

func metadata(c *chart.Chart) []*chart.Metadata {
	all := []*chart.Metadata{c.Metadata}
	subcharts := slices.SortedFunc(slices.Values(c.Dependencies()), func(a, b *chart.Chart) int {
		return strings.Compare(a.Name(), b.Name())
	})
	for _, subchart := range subcharts {
		all = append(all, metadata(subchart)...)
	}
	return all
}
