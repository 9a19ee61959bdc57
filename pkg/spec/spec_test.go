package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const header = "apiVersion: kubeferry/v1\nkind: Bundle\nname: test\n"

func TestSpellingDoesNotChangeTheDigest(t *testing.T) {
	plain, err := Parse("a", []byte(header+`kubernetes: v1.36.4
extras: [metrics-server, local-volumes]
images: [{ref: "docker.io/library/nginx:1", roles: [control-plane, worker]}]
files: [{name: a, path: bin/a, install: /usr/local/bin/a}]
addons: [{name: a, namespace: b, chart: {ref: c}}]`))
	if err != nil {
		t.Fatal(err)
	}
	loose, err := Parse("b", []byte(header+`addons: [{chart: {ref: c/, namespace: b}, name: a}] # a comment
kubernetes: 1.36.4
extras: [local-volumes, Metrics-Server]
platforms: [Linux/AMD64]
images: [nginx:1]
files: [{name: a, path: 'bin\a', roles: [Worker, etcd, control-plane]}]`))
	if err != nil || loose.Digest() != plain.Digest() {
		t.Errorf("got %+v, %v\nwant %+v", loose, err, plain)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const k8s, patch = "kubernetes: v1.36.4\n", "addons: [{name: a, manifests: [a], patches: [{target: {kind: Pod}, "
	for text, want := range map[string]string{
		"":                              "would be empty",
		"kubernetes: v1.32.0":           "supports Kubernetes v1.33 to v1.37, not v1.32.0",
		"kubernetes: 1.36":              "not an exact Kubernetes version",
		k8s + "platforms: [x]":          `unknown platform "x"`,
		k8s + "extras: [metric-server]": `did you mean "metrics-server"?`,
		k8s + "extras: [local-volumes, local-volumes]":                           "given twice",
		k8s + "components: {metrics-server: {version: v0.8.0}}":                  "add that to extras",
		"images: [nginx]\nextras: [local-volumes]":                               "extras: needs a Kubernetes version",
		k8s + "components: {etcdd: {version: v3.6.1}}":                           `did you mean "etcd"?`,
		k8s + "components: {etcd: {version: v3.4.0}}":                            "too old",
		k8s + "components: {pause: {url: https://a.example.com}}":                "is an image",
		k8s + "files: [{name: kubelet, path: a}]":                                "is a core component",
		k8s + "files: [{name: a, path: a, provides: [etcd]}]":                    "several programs",
		"images: [{ref: nginx, roles: [etcd]}]":                                  `unknown role "etcd"`,
		"files: [{name: a}]":                                                     "needs a url or a path",
		"files: [{name: a, url: 'https://u:p@a.example.com/a'}]":                 "user name or password",
		"files: [{name: a, path: a, install: /opt/../a}]":                        "not a plain absolute path",
		"files: [{name: a, path: a, mode: 4755}]":                                "not an octal mode",
		"addons: [{name: a}]":                                                    "needs manifests, helm, chart or kustomize",
		"addons: [{name: My_App, chart: a}]":                                     "lower-case letters",
		"addons: [{name: a, chart: a}, {name: a, chart: b}]":                     "earlier add-on",
		"addons: [{name: a, manifests: ['ftp://a.example.com/a']}]":              "expected an https://",
		"addons: [{name: a, chart: 'https://a.example.com/a'}]":                  "needs an exact version",
		"addons: [{name: a, chart: {ref: a, version: ^1.0.0}}]":                  "not an exact version",
		"addons: [{name: a, chart: {ref: 'oci://ghcr.io/a:a', version: 1.0.0}}]": "give the tag as version",
		"addons: [{name: a, namespace: b, chart: {ref: a, namespace: c}}]":       "keep one",
		patch + "}]}]": "either json or merge",
		patch + "json: [{op: ad, path: /a, value: 1}]}]}]":   `did you mean "add"?`,
		patch + "json: [{op: add, path: a.b, value: 1}]}]}]": "not a JSON pointer",
		patch + "json: [{op: add, path: /a}]}]}]":            "json[0].value: missing",
	} {
		if _, err := Parse("bundle.yaml", []byte(header+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func shipped(t testing.TB) []string {
	examples, _ := filepath.Glob("../../examples/*/bundle.yaml")
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	return append(examples, "../../bundle.yaml")
}

func FuzzParse(f *testing.F) {
	for _, path := range shipped(f) {
		if _, err := Load(path); err != nil {
			f.Fatal(err)
		}
		data, _ := os.ReadFile(path)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse("bundle.yaml", data)
		if err != nil {
			return
		}
		if _, err := json.Marshal(s); err != nil || s.Name == "" || len(s.Platforms) == 0 {
			t.Errorf("accepted %+v, which has no digest, name or platform: %v", s, err)
		}
	})
}
