package objects

import (
	_ "embed" // For builtin.yaml.
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// The minor versions of Kubernetes that builtin.yaml describes in full.
const (
	oldestMinor = 33
	newestMinor = 37
)

// builtinYAML is a table because client-go's scheme cannot serve: it has no
// scopes, and it keeps some removed kinds while it forgets others.
//
//go:embed builtin.yaml
var builtinYAML []byte

// api is one version of a built-in kind.
type api struct {
	schema.GroupVersionKind
	namespaced bool
	// since and removed are minor versions. Zero means that there is no such bound.
	since, removed int
}

// minors is a range of minor versions, with both ends included.
type minors struct{ first, last int }

// in reports whether any version in the range has the API.
func (a api) in(m minors) bool { return a.since <= m.last && (a.removed == 0 || a.removed > m.first) }

var builtinAPIs = sync.OnceValue(func() (apis []api) {
	var rows []struct {
		APIVersion string   `json:"apiVersion"`
		Kinds      []string `json:"kinds"`
		Namespaced bool     `json:"namespaced"`
		Since      int      `json:"since"`
		Removed    int      `json:"removed"`
	}
	if err := yaml.UnmarshalStrict(builtinYAML, &rows); err != nil {
		panic(err) // The file is embedded, so any test finds this.
	}
	for _, row := range rows {
		for _, kind := range row.Kinds {
			gvk := schema.FromAPIVersionAndKind(row.APIVersion, kind)
			apis = append(apis, api{gvk, row.Namespaced, row.Since, row.Removed})
		}
	}
	return apis
})

func findAPIs(match func(api) bool) (found []api) {
	for _, a := range builtinAPIs() {
		if match(a) {
			found = append(found, a)
		}
	}
	return found
}

// Namespaced reports whether objects of a built-in kind live in a namespace.
// For any other kind, known is false.
func Namespaced(o Object) (namespaced, known bool) {
	kind := o.GroupVersionKind().GroupKind()
	apis := builtinAPIs()
	i := slices.IndexFunc(apis, func(a api) bool { return a.GroupKind() == kind })
	if i < 0 {
		return false, false
	}
	return apis[i].namespaced, true
}
