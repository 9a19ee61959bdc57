package discover

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

const sum = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func parseObjects(t *testing.T, documents ...string) []objects.Object {
	t.Helper()
	all, err := objects.Parse([]byte("---\n" + strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func resource(spec string) string {
	return "{apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: " + spec + "}"
}

func pod(image, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: %q, %s}]}}",
		image, fields)
}

func configMap(text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a.conf: %q}}", text)
}

func refs(guesses []Guess) (all []string) {
	for _, g := range guesses {
		all = append(all, g.Ref.String())
	}
	return all
}

func TestFindsImagesAndSaysWhere(t *testing.T) {
	const op = "example.com/op:v1"
	for _, c := range []struct{ object, ref, where string }{
		{resource(`{image: "example.com/db:v1"}`), "example.com/db:v1", "App/a spec.image"},
		{resource(`{image: "db:v1", version: v2}`), "docker.io/library/db:v1", "App/a spec.image"},
		{resource(`{imageName: busybox}`), "docker.io/library/busybox:latest", "App/a spec.imageName"},
		{resource(`{images: {agent: "agent:7"}}`), "docker.io/library/agent:7", "App/a spec.images.agent"},
		{resource(`{extraImages: ["agent:7"]}`), "docker.io/library/agent:7", "App/a spec.extraImages[0]"},
		{resource(`{plugin: "quay.io/a/b:stable"}`), "quay.io/a/b:stable", "App/a spec.plugin"},
		{resource(`{plugin: "team/b:v1.2"}`), "docker.io/team/b:v1.2", "App/a spec.plugin"},
		{resource(`{x: "a.example/b@` + sum + `"}`), "a.example/b@" + sum, "App/a spec.x"},
		{resource(`{x: {repository: a.example/b, image: c, version: v1}}`), "a.example/b/c:v1", "App/a spec.x"},
		{resource(`{x: {repository: a.example, image: c, version: "` + sum + `"}}`), "a.example/c@" + sum, "App/a spec.x"},
		{resource(`{image: {registry: a.example, repository: b, tag: 15}}`), "a.example/b:15", "App/a spec.image"},
		{resource(`{image: {registry: a.example, repository: c.example/b, tag: x}}`), "c.example/b:x", "App/a spec.image"},
		{resource(`{image: {name: a/b, tag: x, digest: "` + sum + `"}}`), "docker.io/a/b:x@" + sum, "App/a spec.image"},
		{resource(`{baseImage: a.example/b, version: v3}`), "a.example/b:v3", "App/a spec"},
		{resource(`{baseImage: a.example/b, image: "a.example/c:v3"}`), "a.example/c:v3", "App/a spec.image"},
		{resource(`{CSIImage: a.example/b, CSIImageTag: v3}`), "a.example/b:v3", "App/a spec.CSIImage"},
		{pod(op, `args: ["--reloader=example.com/r:x"]`), "example.com/r:x", "Pod/p spec.containers[c].args[--reloader]"},
		{pod(op, `args: [--helper-image, "h:1"]`), "docker.io/library/h:1", "Pod/p spec.containers[c].args[--helper-image]"},
		{pod(op, `args: [--image=a/b, --image-tag=x]`), "docker.io/a/b:x", "Pod/p spec.containers[c].args[--image]"},
		{pod(op, `command: [sh, "run --image h:1 -v"]`), "docker.io/library/h:1", "Pod/p spec.containers[c].command[1]"},
		{
			pod(op, `env: [{name: RELATED_IMAGE_A, value: a.example/b}]`),
			"a.example/b:latest", "Pod/p spec.containers[c].env[RELATED_IMAGE_A]",
		},
		{
			pod(op, `env: [{name: A_IMAGE_REPOSITORY, value: a.example/b}, {name: A_IMAGE_TAG, value: x}]`),
			"a.example/b:x", "Pod/p spec.containers[c].env[A_IMAGE_REPOSITORY]",
		},
		{
			pod(op, `env: [{name: DB_IMAGES, value: "3.7=a.example/b:x\n"}]`),
			"a.example/b:x", "Pod/p spec.containers[c].env[DB_IMAGES]",
		},
		{
			configMap("kind: Pod\nspec:\n  containers:\n  - {name: h, image: busybox}\n"),
			"docker.io/library/busybox:latest", "ConfigMap/m data[a.conf].spec.containers[h].image",
		},
		{configMap("v: &v 1.10\nimage: {repo: a/b, tag: *v}"), "docker.io/a/b:1.10", "ConfigMap/m data[a.conf].image"},
		{configMap(`{"a":{"image":"a.example/b:x"}}`), "a.example/b:x", "ConfigMap/m data[a.conf].a.image"},
		{configMap("[runner]\nhelper_image = \"h:1\"\n"), "docker.io/library/h:1", "ConfigMap/m data[a.conf]"},
		{configMap("{{ if .A }}\nimage: h:1\n{{ end }}"), "docker.io/library/h:1", "ConfigMap/m data[a.conf]"},
		{
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d}, spec: {versions: [
			{properties: {image: {default: "a.example/b:x", example: "quay.io/c/d:v1"}}}]}}`,
			"a.example/b:x", "CustomResourceDefinition/d default of image",
		},
	} {
		guesses, warnings := imagesAndWarnings(parseObjects(t, c.object), nil)
		if len(guesses) != 1 || guesses[0].Ref.String() != c.ref || guesses[0].Where != c.where || warnings != nil {
			t.Errorf("%s:\ngot %v and %q, want %s in %s", c.object, guesses, warnings, c.ref, c.where)
		}
	}
}

func TestLeavesOtherTextAlone(t *testing.T) {
	documents := []string{
		`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {image: "quay.io/a/b:v1"}}`,
		configMap("kind: Secret\nstringData: {image: 'quay.io/a/b:v1'}"),
		configMap("# image = quay.io/a/b:v1\npassword = a/b:1.2\n"),
		configMap("{{ if .A }}\nimage: quay.io/a/b:v1-{{ .Arch }}\n{{ end }}"),
		resource(`{gds: {enabled: false, image: "quay.io/a/b:v1"}}`),
		resource(`{git: {repository: "https://example.com/a/b", tag: v1}}`),
		resource(`{imagePullPolicy: always, imagePullSecrets: [{name: login}], imageGCThreshold: 80}`),
		resource(`{description: "quay.io/a/b:v1", password: "a/b:1.2"}`),
		pod("quay.io/a/b:v1@"+sum, `env: [{name: OWN_IMAGE, value: "quay.io/a/b:v1"}]`),
	}
	for _, text := range []string{
		"redis:6379", "db.example.com:5432", "db.example.com:5432/shop", "https://quay.io/a/b:v1", "apps/v1",
		"cert-manager.io/v1", "kubernetes.io/os:linux", "example.com/gpu:NoSchedule", "10.0.0.0/8", "[::1]:80",
		"system:serviceaccount:a:b", "default/web:8080", "nfs.example.com:/export", "quay.io/a/b", "job:rate:5m",
		"user:pass@db.example.com/shop", "Prod/web:1.0", "/var/run/a.sock:ro",
	} {
		documents = append(documents, resource(fmt.Sprintf("{target: %q}", text)), configMap("use "+text+" here"))
	}
	for _, text := range []string{
		"true", "img/logo.png", "https://example.com/a", "cache.example.com:5000", "quay.io/a/*", "$(IMAGE)", "1.2", sum,
	} {
		documents = append(documents, resource(fmt.Sprintf("{image: %q}", text)))
	}
	for _, document := range documents {
		if guesses, warnings := imagesAndWarnings(parseObjects(t, document), nil); guesses != nil || warnings != nil {
			t.Errorf("%s:\ngot %v and %q, want nothing", document, guesses, warnings)
		}
	}
}

func TestDoubtIsAWarningAndNoGuess(t *testing.T) {
	for document, want := range map[string]string{
		resource(`{source: "git.example.com/a/b:v1.2"}`): "git.example.com is not known as a registry",
		resource(`{image: {repository: quay.io/a/b}}`):   "App/a spec.image names quay.io/a/b but no tag",
		resource(`{baseImage: quay.io/a/b}`):             "names quay.io/a/b but no tag",
	} {
		guesses, warnings := imagesAndWarnings(parseObjects(t, document), nil)
		if guesses != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s:\ngot %v and %q, want only the warning %q", document, guesses, warnings, want)
		}
	}
}

func TestReadsChartAnnotations(t *testing.T) {
	charts := []Chart{
		{Name: "web", Annotations: map[string]string{
			"artifacthub.io/images": "- {name: web, image: 'a.example/web:v1'}\n- {name: db, image: 'a.example/db:v1'}",
			"artifacthub.io/links":  "- {name: old, image: 'a.example/old:v1'}",
		}},
		{Name: "sub", Annotations: map[string]string{
			"images":         "- name: shell\n  image: a.example/shell:12\n",
			"helm.sh/images": "- name: tool\n  image: a.example/tool:2\n",
		}},
	}
	guesses, _ := imagesAndWarnings(parseObjects(t, pod("a.example/web:v1", "")), charts)
	var got []string
	for _, g := range guesses {
		got = append(got, g.Ref.String()+" in "+g.Where)
	}
	want := []string{
		"a.example/db:v1 in chart web annotation artifacthub.io/images[db].image",
		"a.example/shell:12 in chart sub annotation images[shell].image",
		"a.example/tool:2 in chart sub annotation helm.sh/images[tool].image",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAliasesCannotExpandADocument(t *testing.T) {
	text := "a0: &a0 {image: 'a.example/b:v1'}\n"
	for i := range 60 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	guesses, _ := imagesAndWarnings(parseObjects(t, configMap(text)), nil)
	if got := refs(guesses); !slices.Equal(got, []string{"a.example/b:v1"}) {
		t.Errorf("got %q", got)
	}
}

func imagesAndWarnings(all []objects.Object, charts []Chart) (guesses []Guess, warnings []string) {
	guesses, gaps := Search(all, charts)
	for _, g := range gaps {
		warnings = append(warnings, g.Warning)
	}
	return guesses, warnings
}
