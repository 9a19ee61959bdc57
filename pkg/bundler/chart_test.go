package bundler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func configMap(name, rest string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" + rest + "\n"
}

func hook(name, events, weight string) string {
	return configMap(name, "  annotations: {helm.sh/hook: '"+events+"', helm.sh/hook-weight: '"+weight+"'}")
}

func chartFiles() map[string]string {
	return map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.2.3+b\nkubeVersion: '>=1.30.0-0'\n" +
			"dependencies: [{name: used, version: 1.0.0}, {name: unused, version: 1.0.0, condition: unused.enabled}]",
		"values.yaml":                "tag: none\ncolour: none\nunused: {enabled: false}",
		"values.schema.json":         `{"properties": {"tag": {"type": "string"}}}`,
		"crds/things.yaml":           definition,
		"templates/NOTES.txt":        "Thank you: {{ .Release.Name }}",
		"templates/_helpers.tpl":     `{{ define "image" }}registry.example.com/app:{{ .Values.tag }}{{ end }}`,
		"templates/a-deployment.yml": strings.ReplaceAll(deployment, app+":1", `{{ include "image" . }}`),
		"templates/hooks.yaml": hook("post", "post-install,post-upgrade", "") + hook("pre-b", "pre-install", "5") + hook("pre-a", "pre-install", "-5") +
			hook("test", "test", "") + hook("cleanup", "pre-delete", ""),
		"templates/facts.yaml": configMap("facts", `data:
  facts: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Version }} {{ .Values.colour }}
  apis: has {{ range list "policy/v1/PodDisruptionBudget" "policy/v1beta1" "example.com/v1" }}{{ $.Capabilities.APIVersions.Has . }},{{ end }}
  sum: {{ include "web/templates/hooks.yaml" . | sha256sum }}`),
		"charts/used/Chart.yaml":         "apiVersion: v2\nname: used\nversion: 1.0.0",
		"charts/used/templates/a.yaml":   configMap("used", ""),
		"charts/unused/Chart.yaml":       "apiVersion: v2\nname: unused\nversion: 1.0.0",
		"charts/unused/templates/a.yaml": configMap("unused", ""),
	}
}

func (p *project) writeChart(dir string, files map[string]string) {
	for name, text := range files {
		p.write(dir+"/"+name, text)
	}
}

func TestChartRendersTheSameFromEverySource(t *testing.T) {
	p := newProject(t, "")
	p.up.Image(app+":1", "")
	p.write("values.yaml", "\ufefftag: overridden\r\ncolour: red\r\n")
	members, windows := map[string][]byte{}, map[string]string{}
	for name, text := range chartFiles() {
		members["web/"+name], windows[name] = []byte(text), "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")
	}
	packed := upstreamtest.Tarball(members)
	p.writeChart("chart", chartFiles())
	p.writeChart("windows", windows)
	p.write("web.tgz", string(packed))
	p.up.File("https://files.example.com/charts/files/web.tgz", packed)
	p.up.File("https://files.example.com/charts/index.yaml", fmt.Appendf(nil, `entries:
  web: [{version: 2.0.0, urls: [gone.tgz]}, {version: 1.2.3+b, urls: [files/web.tgz], digest: %s}]
  moved: [{version: 1.2.3+b, urls: ["oci://ghcr.io/charts/web:1.2.3+b"]}]`, digest.FromBytes(packed).Encoded()))
	p.up.Manifest("ghcr.io/charts/web", "1.2.3_b", "", ocispec.Manifest{
		Layers: []ocispec.Descriptor{p.up.Blob("ghcr.io/charts/web", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", packed)},
	})
	first := ""
	for _, ref := range []string{
		"chart", `.\windows`, "web.tgz", "https://files.example.com/charts/files/web.tgz",
		"https://files.example.com/charts/web", "https://files.example.com/charts/moved", "oci://ghcr.io/charts/web",
	} {
		p.write("bundle.yaml", header+"addons: [{name: shop, chart: {ref: '"+ref+"', version: 1.2.3+b, namespace: front, kubeVersion: 1.34.3, "+
			"apiVersions: [example.com/v1], valuesFiles: [values.yaml], values: {tag: '1'}}}]")
		p.lock()
		p.options.Cache = t.TempDir()
		p.up.Requests("")
		b := p.build()
		if got := p.up.Requests("index.yaml"); len(got) > 0 {
			t.Errorf("%s: the build read the repository's index", ref)
		}
		text, names := p.objects(b, 0)
		if first == "" {
			first = text
			wantText(t, text, "shop front v1.34.3 red", "has true,false,true,", app+":1")
			want := []string{
				"CustomResourceDefinition/things.example.com", "Namespace/front", "ConfigMap/pre-a", "ConfigMap/pre-b",
				"ConfigMap/used", "ConfigMap/facts", "Deployment/web", "ConfigMap/post",
			}
			if !slices.Equal(names, want) {
				t.Errorf("got %v\nwant %v", names, want)
			}
		}
		if a := b.Contents.Addons[0]; text != first || a.Version != "1.2.3+b" || a.Namespace != "front" || len(b.Contents.Images) != 1 {
			t.Errorf("%s gives %+v with\n%s\nwant\n%s", ref, a, text, first)
		}
	}
	for ref, want := range map[string]string{"web": "no version 9.9.9 of web; it starts with 2.0.0", "other": "no chart named other"} {
		p.write("bundle.yaml", header+"addons: [{name: shop, chart: {ref: https://files.example.com/charts/"+ref+", version: 9.9.9}}]")
		wantError(t, p.tryLock(), want)
	}
}

func TestChartsThatRenderDifferentlyAreReported(t *testing.T) {
	for _, expression := range []string{"randAlphaNum 20", "uuidv4", `now | date "2006"`, `(genCA "x" 1).Cert | b64enc`} {
		p := newProject(t, "addons: [{name: web, chart: chart}]")
		p.writeChart("chart", map[string]string{
			"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0", "templates/a.yaml": configMap("a", "data: {key: '{{ "+expression+" }}'}"),
		})
		wantError(t, p.tryLock(), "renders differently", "ConfigMap/a at /data/key")
		p.write("bundle.yaml", header+"addons: [{name: web, chart: chart, patches: [{target: {kind: ConfigMap}, merge: {data: {key: fixed}}}]}]")
		text, _ := p.objects(p.build(), 0)
		wantText(t, text, `"key":"fixed"`)
	}
}

func TestChartsThatHelmWouldRefuse(t *testing.T) {
	for want, c := range map[string]struct{ fields, file, text string }{
		"needs Kubernetes >=1.30.0-0":   {fields: "kubeVersion: 1.29.0"},
		"has version 1.2.3+b, not 2":    {fields: "version: 2.0.0"},
		"want string":                   {fields: "values: {tag: 1}"},
		"run `helm dependency build`":   {file: "Chart.yaml", text: "apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies: [{name: db}]"},
		"library chart":                 {file: "Chart.yaml", text: "apiVersion: v2\nname: web\nversion: 1.0.0\ntype: library"},
		"give a host":                   {file: "templates/b.yaml", text: `{{ required "give a host" .Values.host }}`},
		"web/templates/b.yaml: not val": {file: "templates/b.yaml", text: "a: [b"},
	} {
		p := newProject(t, "addons: [{name: web, chart: {ref: chart, "+c.fields+"}}]")
		p.writeChart("chart", chartFiles())
		if c.file != "" {
			p.write("chart/"+c.file, c.text)
		}
		wantError(t, p.tryLock(), "add-on web", want)
	}
}

func TestRenderingFetchesNoSchema(t *testing.T) {
	p := newProject(t, "addons: [{name: web, chart: chart}]")
	p.writeChart("chart", map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0", "templates/a.yaml": configMap("a", ""),
		"values.schema.json": `{"$ref": "` + p.up.URL + `/schema.json"}`,
	})
	p.build()
	if got := p.up.Requests(""); len(got) > 0 {
		t.Errorf("rendering made requests: %v", got)
	}
}
