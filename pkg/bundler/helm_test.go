package bundler_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

const chartYAML = "apiVersion: v2\nname: web\nversion: 1.0.0\n"

func job(name, annotations, image string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: %s, annotations: {%s}}\n"+
		"spec: {template: {spec: {containers: [{name: c, image: %q}]}}}\n", name, annotations, image)
}

// chartProject has a chart of one template, in the folder chart.
func chartProject(t *testing.T, spec, template string) *project {
	p := newProject(t, spec)
	p.up.Helm()
	p.writeChart("chart", map[string]string{"Chart.yaml": chartYAML, "templates/a.yaml": template})
	return p
}

func TestAHelmAddonIsReproducibleAndHoldsNothingGenerated(t *testing.T) {
	template := configMap("a", `data: {key: {{ randAlphaNum 20 }}, cert: {{ (genCA "a" 1).Cert | b64enc }}}`) +
		job("migrate-{{ randAlpha 5 | lower }}", "helm.sh/hook: pre-upgrade", app+":migrate") +
		job("test", "helm.sh/hook: test", app+":absent") +
		"{{ if .Release.IsUpgrade }}\n" + job("convert", "", app+":convert") + "{{ end }}"
	p := chartProject(t, "addons: [{name: web, helm: {ref: chart, namespace: shop}}]", template)
	p.up.Image(app+":migrate", "")
	p.up.Image(app+":convert", "")
	b := p.build()
	var names []string
	for _, a := range b.Contents.For("linux/amd64", "control-plane").Artifacts() {
		names = append(names, a.Name)
	}
	if want := []string{catalog.HelmFile, app + ":migrate", app + ":convert", "web"}; !slices.Equal(names, want) {
		t.Errorf("the bundle has %v, want %v", names, want)
	}
	if files := b.Contents.For("linux/amd64", "worker").Files; len(files) > 0 {
		t.Errorf("a worker gets %v", files)
	}
	stored, err := addon.Decode("web", "shop", true, p.blob(b, b.Contents.Addons[0].Objects))
	check(t, err)
	if got := stored.Helm.Chart[1]; string(got.Data) != template || len(stored.Helm.Manifests) > 0 {
		t.Errorf("the bundle holds %s with %q, want the template itself", got.Name, got.Data)
	}
	first := p.read("out.tar")
	p.writeChart("chart", map[string]string{
		"Chart.yaml":          "\ufeff" + strings.ReplaceAll(chartYAML, "\n", "\r\n"),
		"templates/a.yaml":    strings.ReplaceAll(template, "\n", "\r\n"),
		"templates/.DS_Store": "\x00", "._Chart.yaml": "\x00",
	})
	check(t, p.tryBuild())
	if !bytes.Equal(first, p.read("out.tar")) {
		t.Error("the chart as Windows and macOS save it gives another archive")
	}
}

func TestAHelmAddonFailsAtTheDesk(t *testing.T) {
	standIn := hook("a", "pre-install", "0") + configMap("a", "")
	cronJob := "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}"
	for want, c := range map[string]struct{ fields, template string }{
		"changes nothing":   {"patches: [{target: {kind: ConfigMap}, merge: {kind: ConfigMap}}]", configMap("a", "")},
		"matches no object": {"patches: [{target: {kind: Job}, merge: {a: b}}]", configMap("a", "")},
		"batch/v1beta1":     {"", cronJob},
		"ConfigMap/a":       {"", configMap("a", "") + configMap("a", "data: {a: b}")},
	} {
		p := chartProject(t, "addons: [{name: web, helm: chart, "+c.fields+"}]", c.template)
		wantError(t, p.tryLock(), "add-on web", want)
	}
	// Helm deletes such a hook before it makes the object. Applied as plain objects, the two would take turns.
	check(t, chartProject(t, "addons: [{name: web, helm: chart}]", standIn).tryLock())
	wantError(t, chartProject(t, "addons: [{name: web, chart: chart}]", standIn).tryLock(), "ConfigMap/a")
}

func TestEveryRandomFieldIsNamedOnEveryRun(t *testing.T) {
	p := chartProject(t, "addons: [{name: web, chart: chart}]", configMap("a", `data:
  a: "{{ randInt 0 2 }}"
  b: "{{ randNumeric 1 }}"
  c: {{ shuffle "ab" }}
  d: {{ keys (dict "a" 1 "b" 2 "c" 3) | join "" }}`))
	for range 3 {
		wantError(t, p.tryLock(), "/data/a\nConfigMap/a at /data/b\nConfigMap/a at /data/c\nwrite `helm:`")
	}
}

func TestHooksThatNoInstallRunsAreLeftOutWithAWarning(t *testing.T) {
	text := job("wipe", "helm.sh/hook: pre-delete, helm.sh/hook-weight: 5", app+":absent") +
		job("migrate", "helm.sh/hook: pre-upgrade", app+":absent") +
		configMap("late", "  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: 5}")
	for _, source := range []string{"chart: chart", "manifests: [chart/templates/a.yaml]"} {
		p := chartProject(t, "addons: [{name: web, "+source+"}]", text)
		objects, names := p.objects(p.build(), 0)
		if !slices.Equal(names, []string{"ConfigMap/late"}) {
			t.Errorf("%s gives %v", source, names)
		}
		wantText(t, objects, `"helm.sh/hook-weight":"5"`)
		wantText(t, p.progress.String(), "Job/wipe is left out", "Job/migrate is left out", "`helm:`")
		p.write("chart/templates/a.yaml", job("wipe", "helm.sh/hook: pre-delete", app+":absent"))
		wantError(t, p.tryLock(), "it has no objects", "Job/wipe is left out")
	}
}

func TestTemplatesAreSplitAsHelmDoes(t *testing.T) {
	second := strings.TrimPrefix(configMap("b", ""), "---\n")
	p := chartProject(t, "addons: [{name: web, chart: chart}]", configMap("a", "")+"---# a comment\n"+second)
	if _, names := p.objects(p.build(), 0); !slices.Equal(names, []string{"ConfigMap/a", "ConfigMap/b"}) {
		t.Errorf("got %v", names)
	}
}

func TestTemplatesSeeTheirOwnAndEarlierCRDs(t *testing.T) {
	crd := func(group string) string {
		return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: as." + group + "}\n" +
			"spec: {group: " + group + ", names: {kind: A}, versions: [{name: v1, served: true}]}"
	}
	p := chartProject(t, "addons: [{name: first, manifests: [crd.yaml]}, {name: web, chart: chart}]", configMap("a",
		`data: {has: "{{ range list "own.io/v1/A" "earlier.io/v1" }}{{ $.Capabilities.APIVersions.Has . }},{{ end }}"}`))
	p.write("crd.yaml", crd("earlier.io"))
	p.write("chart/crds/a.yaml", crd("own.io"))
	b := p.build()
	text, _ := p.objects(b, 1)
	wantText(t, text, "true,true,")

	t.Log("a lock of release 0.1, whose templates saw none, keeps its meaning")
	older := digest.FromString(strings.Replace(text, "true,true,", "false,false,", 1))
	newer := b.Contents.Addons[1].Objects.Digest
	p.write("images.lock", strings.Replace(string(p.read("images.lock")), newer.String(), older.String(), 1))
	text, _ = p.objects(p.build(), 1)
	wantText(t, text, "false,false,")
}

func TestDependenciesAreFetchedAndPinned(t *testing.T) {
	p := chartProject(t, "addons: [{name: web, chart: chart}]", configMap("web", ""))
	p.write("chart/Chart.yaml", chartYAML+`dependencies:
  - {name: db, version: 1.x, repository: "https://files.example.com/charts"}
  - {name: common, version: 1.0.0, repository: "file://../common"}`)
	p.writeChart("common", map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: common\nversion: 1.0.0", "templates/a.yaml": configMap("common", ""),
	})
	index := "entries:\n  db:\n"
	publish := func(version string) {
		p.up.File("https://files.example.com/charts/db-"+version+".tgz", upstreamtest.Tarball(map[string][]byte{
			"db/Chart.yaml":       []byte("apiVersion: v2\nname: db\nversion: " + version),
			"db/templates/a.yaml": []byte(configMap("db-"+version, "")),
		}))
		index += "    - {version: " + version + ", urls: [db-" + version + ".tgz]}\n"
		p.up.File("https://files.example.com/charts/index.yaml", []byte(index))
	}
	wantVersion := func(version string) {
		t.Helper()
		_, names := p.objects(p.build(), 0)
		if want := []string{"ConfigMap/common", "ConfigMap/db-" + version, "ConfigMap/web"}; !slices.Equal(names, want) {
			t.Errorf("got %v, want %v", names, want)
		}
	}
	publish("1.0.0")
	publish("1.1.0")
	publish("2.0.0")
	wantVersion("1.1.0")
	publish("1.2.0")
	wantVersion("1.1.0")
	p.write("chart/Chart.lock", "dependencies: [{name: db, version: 1.0.0}]")
	wantVersion("1.0.0")
	p.write("common/Chart.yaml", "apiVersion: v2\nname: common\nversion: 1.0.0\n"+
		`dependencies: [{name: common, repository: "file://."}]`)
	wantError(t, p.tryLock(), "does a chart depend on itself?")
}

func TestAKustomizeAddonPinsWhatItDownloads(t *testing.T) {
	p := newProject(t, "addons: [{name: web, kustomize: prod}]")
	p.up.File("https://files.example.com/a.yaml", []byte(configMap("a", "")))
	p.write("prod/kustomization.yaml", "namePrefix: prod-\nresources: [https://files.example.com/a.yaml]")
	if _, names := p.objects(p.build(), 0); !slices.Equal(names, []string{"ConfigMap/prod-a"}) {
		t.Errorf("got %v", names)
	}
	if pins := p.lock().Addon("web").Downloads; len(pins) != 1 {
		t.Errorf("the lock pins %v", pins)
	}
}

func TestDiffSaysWhatAnUpdatePrunes(t *testing.T) {
	volume := "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n"
	p := chartProject(t, "addons: [{name: web, chart: chart}]", configMap("a", "")+configMap("b", "")+volume)
	p.build()
	check(t, os.Rename(p.path("out.tar"), p.path("old.tar")))
	p.write("bundle.yaml", header+"addons: [{name: web, helm: chart}]")
	p.write("chart/templates/a.yaml", configMap("a", ""))
	p.build()
	changes, err := bundler.Diff(t.Context(), p.path("old.tar"), p.path("out.tar"), archive.Network{})
	check(t, err)
	var got []string
	for _, c := range changes {
		if c.Kind == "object" {
			got = append(got, c.String())
		}
	}
	want := []string{
		"removed object ConfigMap default/b of add-on web: the update deletes it",
		"removed object PersistentVolumeClaim default/data of add-on web: it stays in the cluster until it is purged",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestDiffPrunesNothingOfAnAddonThatADeltaLeavesOut(t *testing.T) {
	p := chartProject(t, "addons: [{name: web, chart: chart}]", configMap("a", ""))
	p.build()
	check(t, os.Rename(p.path("out.tar"), p.path("first.tar")))
	p.write("chart/templates/a.yaml", configMap("a", "")+configMap("b", ""))
	p.build()
	delta := p.options
	delta.Since = p.path("out.tar")
	delta.Output = p.path("delta.tar")
	_, err := bundler.Build(t.Context(), delta)
	check(t, err)
	changes, err := bundler.Diff(t.Context(), p.path("first.tar"), delta.Output, archive.Network{})
	check(t, err)
	if len(changes) != 1 || changes[0].Kind == "object" {
		t.Errorf("got %v, want only the add-on's change", changes)
	}
}
