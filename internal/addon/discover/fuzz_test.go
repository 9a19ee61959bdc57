package discover

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

func object(kind, key string, value any) objects.Object {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": "x"}, "data": map[string]any{key: value},
	}}
}

// Whatever the text: guesses are valid, sorted and distinct, the order of the
// objects and a Secret change nothing, and a plain image beside it is found.
func FuzzImages(f *testing.F) {
	f.Add("image", "quay.io/a/b:v1")
	f.Add("config", "image: {registry: a.example, repository: b, tag: 1.10}\n---\n- --image=c:1\n- [d]")
	f.Add("args", `{"env":[{"name":"A_IMAGE","value":"a/b"},{"name":"A_TAG","value":"v1"}]}`)
	f.Add("script", "run --image a/b:1 x=y.example/c:v2 \\\n 'z.example/d@"+sum+"'")
	f.Add("", "a: &a [*a]\n? [b]\n: c")
	f.Fuzz(func(t *testing.T, key, text string) {
		const plain = "plain.example/found:v1"
		all := []objects.Object{
			object("ConfigMap", key, text), object("App", "args", []any{key, text}), object("Other", "image", plain),
		}
		guesses, warnings := imagesAndWarnings(all, nil)
		for i, g := range guesses {
			if ref, err := imageref.Parse(g.Ref.String()); err != nil || ref != g.Ref || g.Where == "" {
				t.Errorf("the guess %v is not valid: %v", g, err)
			}
			if i > 0 && guesses[i-1].Ref.Name() >= g.Ref.Name() {
				t.Errorf("%v follows %v", g, guesses[i-1])
			}
		}
		if !strings.Contains(strings.Join(refs(guesses), " "), plain) {
			t.Errorf("%s is not among %v", plain, guesses)
		}
		all = append(all, object("Secret", key, text), object("Secret", "image", "secret.example/a:v1"))
		slices.Reverse(all)
		again, warnedAgain := imagesAndWarnings(all, nil)
		if !reflect.DeepEqual(guesses, again) || !slices.Equal(warnings, warnedAgain) {
			t.Errorf("got %v and %q, then %v and %q", guesses, warnings, again, warnedAgain)
		}
	})
}
