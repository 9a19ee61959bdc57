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
	if err != nil || isCRD(o) {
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

// Differences names the first differing field of each object that two
// renderings of one add-on disagree on.
func Differences(first, second []Object) (fields []string) {
	if len(first) != len(second) {
		return []string{"the number of objects"}
	}
	for i, o := range first {
		if !reflect.DeepEqual(o, second[i]) {
			fields = append(fields, Name(o)+" at "+difference(o.Object, second[i].Object))
		}
	}
	return fields
}

func difference(a, b any) string {
	switch a := a.(type) {
	case map[string]any:
		b, _ := b.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(a)) {
			if !reflect.DeepEqual(a[key], b[key]) {
				return "/" + key + difference(a[key], b[key])
			}
		}
	case []any:
		b, _ := b.([]any)
		for i := range min(len(a), len(b)) {
			if !reflect.DeepEqual(a[i], b[i]) {
				return fmt.Sprintf("/%d%s", i, difference(a[i], b[i]))
			}
		}
	}
	return ""
}
