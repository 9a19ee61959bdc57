package bundler_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
        - name: web
          image: registry.example.com/app:1
          imagePullPolicy: Always
          args: [serve]
`

const definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}\n"

// objects returns an add-on's JSON, and its objects' names in order.
func (p *project) objects(b *archive.Bundle, addon int) (text string, names []string) {
	p.Helper()
	data := p.blob(b, b.Contents.Addons[addon].Objects)
	var all []objects.Object
	check(p.T, json.Unmarshal(data, &all))
	for _, o := range all {
		names = append(names, objects.Name(o))
	}
	return string(data), names
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("got %s\nwant it to hold %s", got, text)
		}
	}
}

func TestManifestAddons(t *testing.T) {
	p := newProject(t, `addons:
  - name: web
    namespace: shop
    manifests: [deploy, https://files.example.com/crd.yaml]
    patches:
      - target: {kind: deployment, name: web, namespace: shop}
        json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: "--a={{b}}: c"}]
      - {target: {kind: Deployment}, merge: {spec: {replicas: 0}}}
      - {target: {kind: Namespace}, merge: {metadata: {labels: {a: b}}}}
  - {name: second, namespace: shop, manifests: [deploy/web.yaml], skipImages: [registry.example.com/app:1]}
`)
	p.write("deploy/web.yaml", deployment)
	p.write("deploy/README.md", "not a manifest")
	p.write("deploy/._web.yaml", "\x00\x05")
	p.up.File("https://files.example.com/crd.yaml", []byte(definition))
	pinned := p.up.Image(app+":1", "")
	b := p.build()
	text, names := p.objects(b, 0)
	if want := []string{"CustomResourceDefinition/things.example.com", "Namespace/shop", "Deployment/web"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
	wantText(t, text, `"args":["serve","--a={{b}}: c"]`, `"replicas":0`, `"imagePullPolicy":"IfNotPresent"`, `"labels":{"a":"b"}`)
	if text, names = p.objects(b, 1); len(names) != 1 || !strings.Contains(text, "Always") {
		t.Errorf("the second add-on should make no namespace and leave a skipped image alone: %s", text)
	}
	if images := b.Contents.Images; len(images) != 1 || images[0].Root.Digest != pinned {
		t.Errorf("got images %v, want the deployment's", images)
	}

	want := p.read("out.tar")
	p.write("deploy/web.yaml", "\ufeff# saved on Windows\r\n---\r\n"+strings.ReplaceAll(deployment, "\n", "\r\n")+"\r\n---\r\n")
	check(t, p.tryBuild())
	if !bytes.Equal(p.read("out.tar"), want) {
		t.Error("line ends and comments changed the archive")
	}
	p.write("deploy/web.yaml", strings.ReplaceAll(deployment, "serve", "other"))
	wantError(t, p.tryBuild(), "add-on web", "run `bundle lock`")
	text, _ = p.objects(p.build(), 0)
	wantText(t, text, `"other"`)
}

func TestRemoteManifestsArePinned(t *testing.T) {
	p := newProject(t, "addons: [{name: crds, manifests: [https://files.example.com/crd.yaml]}]")
	p.up.File("https://files.example.com/crd.yaml", []byte(definition))
	want := p.build().Digest()
	p.up.File("https://files.example.com/crd.yaml", []byte(strings.ReplaceAll(definition, "things", "others")))
	if p.build().Digest() != want {
		t.Error("the bundle followed the URL")
	}
	p.options.Cache = t.TempDir()
	wantError(t, p.tryBuild(), "add-on crds", "crd.yaml", "bundle lock --update")
	if got := p.changes(bundler.LockOptions{Update: true}); len(got) != 2 || got[0].Kind != "addon" || got[1].Kind != "download" {
		t.Errorf("the update reported %v", got)
	}
}

func TestPatchesThatWouldNotWorkAreErrors(t *testing.T) {
	const web = "{target: {kind: Deployment, name: web}, "
	for patch, want := range map[string]string{
		"{target: {kind: Deployment, name: wbe}, merge: {spec: {replicas: 2}}}":                     "matches no object; the add-on has Deployment/web",
		"{target: {kind: Deployment, namespace: other}, merge: {spec: {replicas: 2}}}":              "in default",
		"{target: {kind: DaemonSet}, merge: {spec: {replicas: 2}}}":                                 "no DaemonSet, only Deployment",
		web + "merge: {metadata: {name: web}}}":                                                     "changes nothing",
		web + "merge: {spec: {paused: null}}}":                                                      "changes nothing",
		web + "json: [{op: test, path: /kind, value: Deployment}]}":                                 "changes nothing",
		web + "json: [{op: replace, path: /spec/replicas, value: 2}]}":                              "/spec/replicas",
		web + "json: [{op: remove, path: /metadata}]}":                                              "no metadata.name",
		web + "json: [{op: add, path: /spec/replica, value: 2}]}":                                   `unknown field "spec.replica"`,
		web + "json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: 8080}]}":      "cannot unmarshal number",
		web + "merge: {spec: {template: {spec: {containers: [{name: web, args: [only-these]}]}}}}}": "container web has no image",
	} {
		p := newProject(t, "addons: [{name: web, manifests: [web.yaml], patches: ["+patch+"]}]")
		p.write("web.yaml", deployment)
		wantError(t, p.tryLock(), "add-on web: patch 1", want)
	}
}
