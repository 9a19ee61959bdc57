package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

const pod = `{containers: [{name: a, image: "a:1", imagePullPolicy: Always}, {name: b, image: b}], initContainers: [{name: c, image: c, imagePullPolicy: Never}],
  ephemeralContainers: [{name: d, image: "d:1"}], volumes: [{name: e, image: {reference: "e:1", pullPolicy: Always}}, {name: f, emptyDir: {}}]}`

func offline(t *testing.T, apiVersion, kind, body string) (images, text string, warnings []string, _ error) {
	t.Helper()
	all, err := Parse(fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nmetadata: {name: x}\n%s", apiVersion, kind, body))
	if err != nil {
		t.Fatal(err)
	}
	refs, warnings, err := Offline(all, func(imageref.Ref) bool { return false })
	data, _ := Encode(all)
	return strings.ReplaceAll(fmt.Sprint(refs), "docker.io/library/", ""), string(data), warnings, err
}

func TestEveryPodBearingKind(t *testing.T) {
	const template = "spec: {template: {spec: %s}}"
	for _, c := range [][3]string{
		{"v1", "Pod", "spec: %s"}, {"v1", "PodTemplate", "template: {spec: %s}"}, {"v1", "ReplicationController", template},
		{"apps/v1", "Deployment", template}, {"apps/v1", "DaemonSet", template}, {"apps/v1", "StatefulSet", template}, {"apps/v1", "ReplicaSet", template},
		{"batch/v1", "Job", template}, {"batch/v1", "CronJob", "spec: {jobTemplate: {" + template + "}}"},
		{"example.com/v1", "Fleet", "spec: {groups: [{pod: %s}]}"},
	} {
		images, text, warnings, err := offline(t, c[0], c[1], fmt.Sprintf(c[2], pod))
		if err != nil || images != "[a:1 b:latest d:1 c:latest e:1]" {
			t.Errorf("%s: found %s, %v", c[1], images, err)
		}
		// A custom resource gains no field, so its untagged image is a warning.
		if strings.Contains(text, "Always") || !strings.Contains(text, "Never") ||
			strings.Count(text, "IfNotPresent")+len(warnings) != 3 || (len(warnings) == 1) != (c[1] == "Fleet") {
			t.Errorf("%s: got %s with the warnings %q", c[1], text, warnings)
		}
	}
}

func TestUnreadableImages(t *testing.T) {
	const body = `spec: {containers: [{name: a, image: "*:*", imagePullPolicy: Always}]}`
	if _, _, _, err := offline(t, "v1", "Pod", body); err == nil || !strings.Contains(err.Error(), "Pod/x, container a") {
		t.Errorf("in a pod: got %v", err)
	}
	if images, text, _, err := offline(t, "example.com/v1", "Policy", body); err != nil || images != "[]" || !strings.Contains(text, "Always") {
		t.Errorf("in a policy: got %s, %s, %v", images, text, err)
	}
}

func TestParseReadsWhatKubectlDoes(t *testing.T) {
	const want = `[{"apiVersion":"v1","big":9007199254740993,"kind":"A","metadata":{"name":"x"},"mode":420}]`
	const plain = "apiVersion: v1\nkind: A\nmetadata: {name: x}\nbig: 9007199254740993\nmode: 0644\n"
	object := want[1 : len(want)-1]
	for _, text := range []string{
		plain, "---\n# nothing\n---\n" + plain + "--- # end\n", "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		object, strings.ReplaceAll(object, ",", ",\n\t"), "apiVersion: v1\nkind: List\nitems: [" + object + "]",
	} {
		all, err := Parse([]byte(text))
		if got, _ := Encode(all); string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	bomb := "a0: &a0 " + strings.Repeat("x", 1000)
	for i := range 20 {
		bomb += fmt.Sprintf("\na%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]", i+1, i)
	}
	for _, c := range [][2]string{
		{bomb, "past the limit"}, {"a: &a [*a]", "past the limit"}, {strings.Repeat("[", 300) + strings.Repeat("]", 300), "past the limit"},
		{"<html>404</html>", "not a Kubernetes object"}, {"replicas: 2", "not a Kubernetes object"},
		{"apiVersion: v1\nkind: Pod", "no metadata.name"}, {"a: 1\n---\nb:\n\tc: 2", "line 4"},
		{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "`kustomize:` field"},
	} {
		if _, err := Parse([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.40q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("apiVersion: v1\nkind: Pod\nmetadata: {name: x}\nspec: " + pod))
	f.Add([]byte(configMap("a") + configMap("b")))
	f.Add([]byte(configMap("a") + "---\n" + configMap("a") + "data: {k: 1.5}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, err := Parse(data)
		if err != nil {
			return
		}
		_ = Certain(all, "default", "")
		_, _, _ = Offline(all, func(imageref.Ref) bool { return false })
		for _, o := range all {
			Faults(o)
			if err := identified(o); err != nil {
				t.Error(err)
			}
		}
	})
}
