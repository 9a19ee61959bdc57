package objects

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"
)

func builtIn(o Object) bool { return scheme.Scheme.IsGroupRegistered(o.GroupVersionKind().Group) }

// Faults lists the unknown and mistyped fields of an object, and its containers
// that have no image. Nothing is known of a custom resource's fields.
func Faults(o Object) (faults []string) {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil || IsCRD(o) {
		return nil
	}
	data, err := o.MarshalJSON()
	if err != nil {
		return []string{err.Error()}
	}
	unknown, err := strictjson.UnmarshalStrict(data, typed)
	for _, err := range append(unknown, err) {
		if err != nil {
			faults = append(faults, err.Error())
		}
	}
	for _, u := range uses(o) {
		if u.image() == "" {
			faults = append(faults, fmt.Sprintf("%s has no image (a merge patch replaces a whole list)", u.what))
		}
	}
	return faults
}

// Differences names every field that two renderings of one add-on disagree on.
func Differences(first, second []Object) (fields []string) {
	if len(first) != len(second) {
		return []string{"the number of objects"}
	}
	for i, o := range first {
		fields = append(fields, differences(Name(o)+" at ", o.Object, second[i].Object)...)
	}
	return fields
}

func differences(path string, a, b any) (paths []string) {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	switch a := a.(type) {
	case map[string]any:
		b, _ := b.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(a)) {
			paths = append(paths, differences(path+"/"+key, a[key], b[key])...)
		}
	case []any:
		b, _ := b.([]any)
		for i := range min(len(a), len(b)) {
			paths = append(paths, differences(fmt.Sprintf("%s/%d", path, i), a[i], b[i])...)
		}
	}
	if len(paths) == 0 {
		return []string{path}
	}
	return paths
}
