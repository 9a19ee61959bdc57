package kustomize

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

const (
	top       = "kustomization.yaml"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
)

type files map[string]string

func (f files) write(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) download(url string) ([]byte, error) {
	text, found := f[url]
	if !found {
		return nil, errors.New("404 Not Found")
	}
	return []byte(text), nil
}

func encode(t *testing.T, all []objects.Object, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, o := range all {
		data, err := o.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		text.Write(data)
	}
	return text.String()
}

func build(t *testing.T, dir string, remote files) string {
	t.Helper()
	all, err := Build(t.Context(), dir, remote.download)
	return encode(t, all, err)
}

// overlay returns the sample's files as save leaves them, and what kubectl makes of the originals.
func overlay(t *testing.T, save func(string) string) (_ files, want string) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/overlay.txtar")
	if err != nil {
		t.Fatal(err)
	}
	saved := files{"prod/._kustomization.yaml": "\x00\x05\x16\x07", "base/._web.yaml": "\x00\x05\x16\x07"}
	for _, f := range archive.Files {
		saved[f.Name] = save(string(f.Data))
		if f.Name == "want.yaml" {
			all, err := objects.Parse(f.Data)
			want = encode(t, all, err)
		}
	}
	return saved, want
}

// untouchedServer fails the test on any request, and returns its URL.
func untouchedServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("kustomize asked for %s itself", r.URL)
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestBuildGivesWhatKubectlDoes(t *testing.T) {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"LF":   func(text string) string { return text },
		"CRLF": crlf,
		"BOM":  func(text string) string { return "\ufeff" + crlf(text) },
		"UTF-16": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return wide
		},
	} {
		saved, want := overlay(t, save)
		if got := build(t, filepath.Join(saved.write(t), "prod"), nil); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestWarningsStayOffStderr(t *testing.T) {
	captured, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = captured
	log.SetOutput(captured)
	t.Cleanup(func() {
		os.Stderr = stderr
		log.SetOutput(stderr)
		captured.Close()
	})
	saved, _ := overlay(t, strings.Clone)
	build(t, filepath.Join(saved.write(t), "prod"), nil)
	fmt.Fprint(os.Stderr, "restored")
	if got, _ := os.ReadFile(captured.Name()); string(got) != "restored" || log.Writer() != captured {
		t.Errorf("stderr has %q", got)
	}
}

func TestGeneratorFilesKeepTheirBytes(t *testing.T) {
	dir := files{
		top:       "resources: [a.yaml]\nconfigMapGenerator: [{name: b, files: [run.bat, copy=a.yaml]}]",
		"run.bat": "echo\r\n",
		"a.yaml":  strings.ReplaceAll(configMap, "\n", "\r\n"),
	}.write(t)
	got := build(t, dir, nil)
	if !strings.Contains(got, `"run.bat":"echo\r\n"`) || !strings.Contains(got, `"copy":"apiVersion: v1\r\n`) {
		t.Errorf("got %s", got)
	}
}

func TestURLsAreReadThroughDownload(t *testing.T) {
	url := untouchedServer(t)
	remote := files{
		url + "/a.yaml?ref=v1": configMap,
		url + "/patch":         configMap + "data: {patched: here}",
		url + "/merge.yaml":    configMap + "data: {merged: here}",
		url + "/motd.txt":      "hello",
		url + "/a.env":         "ENV=here",
		url + "/prefix.yaml": "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, " +
			"prefix: p-, fieldSpecs: [{path: metadata/name}]}",
	}
	dir := files{
		"base/" + top: "resources: ['" + url + "/a.yaml?ref=v1']",
		top: strings.ReplaceAll(`resources: [base]
patches: [{path: URL/patch}]
patchesStrategicMerge: [URL/merge.yaml]
transformers: [URL/prefix.yaml]
configMapGenerator: [{name: b, files: [URL/motd.txt, other=URL/motd.txt], envs: [URL/a.env]}]`, "URL", url),
	}.write(t)
	got := build(t, dir, remote)
	for _, want := range []string{
		`"patched":"here"`, `"merged":"here"`, `"motd.txt":"hello"`, `"other":"hello"`, `"ENV":"here"`, `"name":"p-a"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestAFolderNamedLikeARemoteIsNotCloned(t *testing.T) {
	t.Setenv("PATH", "")
	dir := files{
		top:                    "resources: [app@v2/a/base]",
		"app@v2/a/base/" + top: "resources: [a.yaml]",
		"app@v2/a/base/a.yaml": configMap,
	}.write(t)
	if got := build(t, dir, nil); !strings.Contains(got, `"name":"a"`) {
		t.Errorf("got %s", got)
	}
}

func TestBuildRefuses(t *testing.T) {
	t.Setenv("PATH", "") // Were git run, the message would be another.
	url := untouchedServer(t)
	host := strings.TrimPrefix(url, "http://")
	remote := files{url + "/org/page": "<html>a page</html>", url + "/a.yaml": configMap}
	const builtin = "apiVersion: builtin\nmetadata: {name: p}\nkind: "
	const function = "apiVersion: example.com/v1\nkind: F\nmetadata:\n  name: f\n  annotations:\n" +
		"    config.kubernetes.io/function: "
	plugin := func(text string) files { return files{top: "transformers: [p.yaml]", "p.yaml": text} }
	resource := func(ref string) files { return files{top: "resources: ['" + ref + "']"} }
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"no kustomization":    {files{"a.yaml": configMap, "._" + top: "\x00"}, "has no kustomization.yaml; write one"},
		"a misnamed one":      {files{top + ".txt": ""}, "if kustomization.yaml.txt is meant"},
		"two":                 {files{top: "", "kustomization.yml": ""}, "keep only one"},
		"an empty one":        {files{top: ""}, "is empty"},
		"an unknown field":    {files{top: "resource: []"}, `unknown field "resource"`},
		"a missing file":      {resource("a.yaml"), "kustomization.yaml: resources: a.yaml: there is no such file"},
		"macOS's metadata":    {resource("._a.yaml"), "macOS"},
		"a git base":          {resource(url + "/org/repo//base?ref=v1"), "is a git repository"},
		"a git suffix":        {resource("http://me:hunter2@" + host + "/org/repo.git"), "clone it"},
		"git over SSH":        {resource("ssh://git@" + host + "/org/repo"), "clone it"},
		"git as scp has it":   {resource("git@127.0.0.1:org/repo"), "clone it"},
		"a page":              {resource(url + "/org/page"), "if this is a git repository, clone it"},
		"a failed download":   {resource(url + "/b.yaml?token=hunter2"), "/b.yaml: 404 Not Found"},
		"a remote component":  {files{top: "components: [" + url + "/org/repo]"}, "clone it"},
		"a download twice":    {files{top: fmt.Sprintf("resources: [%s/a.yaml, %[1]s/a.yaml]", url)}, url + "/a.yaml"},
		"a chart":             {files{top: "helmCharts: [{name: a}]"}, "add-on of its own"},
		"a chart by plugin":   {plugin(builtin + "HelmChartInflationGenerator"), "add-on of its own"},
		"an exec plugin":      {plugin(function + "'exec: {path: ./f}'"), "runs no program"},
		"a container plugin":  {plugin(function + "'container: {image: f}'"), "runs no program"},
		"a plugin with a URL": {plugin(builtin + "PatchTransformer\nPath: " + url + "/a.yaml"), "cannot name the URL"},
		"a bad literal":       {files{top: "secretGenerator: [{name: s, literals: [hunter2]}]"}, "literal 1 is not"},
		"a patch with no target": {
			files{top: "patchesJson6902: [{patch: '[]'}]"}, "kustomize cannot read its input",
		},
		"patched plugins": {
			files{top: "transformers: [p]", "p/" + top: "patches: [{patch: x}]"}, "may only list `resources`",
		},
		"a chart in a base": {
			files{top: "resources: [b]", "b/" + top: "helmCharts: [{name: a}]"}, "b/kustomization.yaml: helmCharts",
		},
		"a file outside": {
			files{top: "resources: [b]", "b/" + top: "resources: [../a.yaml]", "a.yaml": configMap}, "is outside",
		},
		"a cycle": {
			files{top: "resources: [b]", "b/" + top: "resources: [..]"}, "cycle detected",
		},
		"joined manifests": {
			files{top: "resources: [a.yaml]", "a.yaml": configMap + "kind: Secret\nmetadata: {name: b}"}, "a.yaml: line 4",
		},
	} {
		_, err := Build(t.Context(), c.files.write(t), remote.download)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestASchemaLastsForOneBuild(t *testing.T) {
	saved, want := overlay(t, strings.Clone)
	build(t, files{
		top:           "openapi: {path: schema.json}\nresources: [a.yaml]\npatches: [{path: a.yaml}]",
		"schema.json": `{"definitions": {}}`,
		"a.yaml":      configMap,
	}.write(t), nil)
	if got := build(t, filepath.Join(saved.write(t), "prod"), nil); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCancellingStopsTheDownloads(t *testing.T) {
	url := untouchedServer(t)
	dir := files{top: fmt.Sprintf("resources: [%s/a.yaml, %[1]s/b.yaml]", url)}.write(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var asked []string
	_, err := Build(ctx, dir, func(url string) ([]byte, error) {
		asked = append(asked, url)
		cancel()
		return []byte(configMap), nil
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(asked, []string{url + "/a.yaml"}) {
		t.Errorf("got %v after %q", err, asked)
	}
}
