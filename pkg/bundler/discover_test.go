package bundler_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

const (
	operatorManifest = `apiVersion: example.com/v1
kind: Database
metadata: {name: db}
spec: {image: "registry.example.com/app:db"}
---
apiVersion: v1
kind: Pod
metadata: {name: op}
spec:
  containers:
    - name: c
      image: registry.example.com/app:op
      args: [--reloader=registry.example.com/app:reloader]
      env: [{name: RELATED_IMAGE_AGENT, value: "registry.example.com/app:agent"}]
`
	discovering = "addons: [{name: op, manifests: [op.yaml], discoverImages: true}]\n"
)

// operatorProject serves the operator's own image, and those of some more tags.
func operatorProject(t *testing.T, spec string, tags ...string) *project {
	p := newProject(t, spec)
	p.write("op.yaml", operatorManifest)
	for _, tag := range append(tags, "op") {
		p.up.Image(app+":"+tag, "")
	}
	return p
}

func (p *project) wantBundledTags(want ...string) {
	p.Helper()
	var got []string
	for _, image := range p.build().Contents.Images {
		got = append(got, image.Tag)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		p.Errorf("the bundle has the tags %q, want %q", got, want)
	}
}

func (p *project) relock(update, checkOnly bool) ([]lock.Change, error) {
	options := bundler.LockOptions{Options: p.options.Options, Update: update, Check: checkOnly}
	result, err := bundler.Lock(p.Context(), options)
	if err != nil {
		return nil, err
	}
	return result.Changes, nil
}

func TestGuessesAreConfirmedOnceAndRecorded(t *testing.T) {
	p := operatorProject(t, discovering, "db", "reloader")
	p.wantBundledTags("db", "op", "reloader")
	wantEqual(t, []lock.Found{
		{
			Image: app + ":agent", Where: "Pod/op spec.containers[c].env[RELATED_IMAGE_AGENT]",
			Missing: "its registry does not have it, or refuses to show it",
		},
		{Image: app + ":db", Where: "Database/db spec.image"},
		{Image: app + ":reloader", Where: "Pod/op spec.containers[c].args[--reloader]"},
	}, p.lock().Addons[0].Found)
	wantText(t, p.progress.String(), "found "+app+":db in Database/db spec.image")
	first := string(p.read("images.lock"))

	p.up.Image(app+":agent", "")
	p.options.Offline = true
	p.progress.Reset()
	check(t, p.tryBuild())
	wantText(t, p.progress.String(), "warning: add-on op: "+app+":agent, found in Pod/op", "`bundle lock --update`")
	p.options.Cache = t.TempDir()
	if changes, err := p.relock(false, true); err != nil || len(changes) > 0 {
		t.Errorf("an offline check gives %v and %v", changes, err)
	}
	p.lock()
	wantEqual(t, first, string(p.read("images.lock")))

	p.options.Offline = false
	if changes, err := p.relock(false, true); err != nil || len(changes) != 1 {
		t.Errorf("a check gives %v and %v, want the image that has appeared", changes, err)
	}
	_, err := p.relock(true, false)
	check(t, err)
	p.wantBundledTags("agent", "db", "op", "reloader")
}

func TestNoFailureShrinksTheLock(t *testing.T) {
	p := operatorProject(t, discovering, "db", "reloader", "agent")
	refuse := func(status int) {
		p.up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "/manifests/db") {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", "3600") // too long to be waited for
			w.WriteHeader(status)
		})
	}
	refuse(http.StatusServiceUnavailable)
	wantError(t, p.tryLock(), app+":db", "503", "found in Database/db spec.image", "skipImages")

	p.up.SetFault(nil)
	p.lock()
	whole := string(p.read("images.lock"))
	refuse(http.StatusForbidden)
	_, err := p.relock(true, false)
	wantError(t, err, app+":db", "403")
	wantEqual(t, whole, string(p.read("images.lock")))
}

func TestAGuessThatNoNodeCouldRunIsAWarning(t *testing.T) {
	p := operatorProject(t, discovering, "reloader")
	p.up.Manifest(app, "db", ocispec.MediaTypeImageManifest, p.up.Single(app, "linux/amd64", "db"))
	artifact := ocispec.Manifest{Config: p.up.Blob(app, "application/vnd.example.data", []byte("{}"))}
	p.up.Manifest(app, "agent", ocispec.MediaTypeImageManifest, artifact)
	p.wantBundledTags("db", "op", "reloader")
	wantText(t, p.progress.String(), "is not bundled: it is not a container image")

	p.write("bundle.yaml", header+discovering+"platforms: [linux/arm64]")
	p.wantBundledTags("op", "reloader")
	wantText(t, p.progress.String(), "spec.image, is not bundled: it has no linux/arm64, only: linux/amd64")
}

func TestWithoutDiscoveryGuessesAreOnlyAWarning(t *testing.T) {
	p := operatorProject(t, "images: ["+app+":db]\naddons: [{name: op, manifests: [op.yaml]}]", "db", "reloader")
	p.wantBundledTags("db", "op")
	output := p.progress.String()
	wantText(t, output, "`discoverImages: true`", app+":agent, in Pod/op", app+":reloader, in Pod/op")
	if strings.Contains(output, "Database/db") {
		t.Errorf("a listed image is warned of:\n%s", output)
	}
	if asked := p.up.Requests("reloader"); len(asked) > 0 || strings.Contains(string(p.read("images.lock")), "found") {
		t.Errorf("a guess left a trace: the requests %v, or in:\n%s", asked, p.read("images.lock"))
	}
}

func TestSkipImagesAppliesToGuesses(t *testing.T) {
	skips := "skipImages: [Registry.example.com/app:db, " + app + ":op, " + app + ":typo]"
	p := operatorProject(t, strings.Replace(discovering, "}]", ", "+skips+"}]", 1), "db", "reloader", "agent")
	p.lock()
	if got := p.progress.String(); strings.Count(got, "warning: add-on") != 1 {
		t.Errorf("want one warning in:\n%s", got)
	}
	wantText(t, p.progress.String(), "skipImages has "+app+":typo, which the add-on does not name")
	p.wantBundledTags("agent", "reloader")
}

func TestAnUnlikelyHostIsNotAskedUntilItIsListed(t *testing.T) {
	p := operatorProject(t, discovering)
	doubtful := p.up.Host() + "/git/web:v1.2"
	p.up.Image("git/web:v1.2", "")
	p.write("op.yaml", configMap("a", "data: {source: '"+doubtful+"'}"))
	p.lock()
	wantText(t, p.progress.String(), doubtful+" (ConfigMap/a data.source) may be an image")
	if asked := p.up.Requests(""); len(asked) > 0 {
		t.Errorf("it asked for %v", asked)
	}
	p.progress.Reset()
	p.write("bundle.yaml", header+discovering+"images: ['"+doubtful+"']")
	p.wantBundledTags("v1.2")
	if got := p.progress.String(); strings.Contains(got, "may be an image") {
		t.Errorf("the warning outlasts its advice:\n%s", got)
	}
}

func TestAHelmAddonBringsItsAnnotatedAndCompiledInImages(t *testing.T) {
	p := newProject(t, "addons: [{name: web, helm: {ref: chart}}]")
	p.up.Helm()
	p.writeChart("chart", map[string]string{
		"Chart.yaml":       chartYAML + "annotations: {artifacthub.io/images: '- {name: a, image: \"" + app + ":a\"}'}",
		"templates/a.yaml": job("op", "", "envoyproxy/gateway:v1.9.0"),
	})
	p.up.Image(app+":a", "")
	p.up.Image("docker.io/envoyproxy/gateway:v1.9.0", "")
	p.up.Image("docker.io/envoyproxy/envoy:distroless-v1.39.0", "")
	p.wantBundledTags("a", "distroless-v1.39.0", "v1.9.0")
}
