package objects

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Target selects objects. An empty field matches any.
type Target struct{ APIVersion, Kind, Name, Namespace string }

// Edit turns one object's JSON into another's.
type Edit func(object []byte) ([]byte, error)

// JSONPatch returns the Edit for an RFC 6902 patch.
func JSONPatch(patch []byte) Edit {
	return func(object []byte) ([]byte, error) {
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.ApplyWithOptions(object, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: MaxSize})
	}
}

// MergePatch returns the Edit for an RFC 7386 patch.
func MergePatch(patch []byte) Edit {
	return func(object []byte) ([]byte, error) { return jsonpatch.MergePatch(object, patch) }
}

func (t Target) matches(o Object, namespace string) bool {
	is := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	return is(t.APIVersion, o.GetAPIVersion()) && is(t.Kind, o.GetKind()) && is(t.Name, o.GetName()) &&
		is(t.Namespace, cmp.Or(o.GetNamespace(), namespace))
}

// Patch edits the matching objects in place. It is an error to match nothing,
// to change nothing, or to leave an object that the API server would refuse.
// Objects that name no namespace count as being in the given one.
func Patch(all []Object, namespace string, target Target, edit Edit) error {
	matched, changed := false, false
	for _, o := range all {
		if !target.matches(o, namespace) {
			continue
		}
		patched, err := apply(o, edit)
		if err != nil {
			return fmt.Errorf("on %s: %w", Name(o), err)
		}
		matched, changed = true, changed || !reflect.DeepEqual(o, patched)
		*o = *patched
	}
	switch {
	case !matched:
		return fmt.Errorf("it matches no object; the add-on has %s", candidates(all, target.Kind, namespace))
	case !changed:
		return errors.New("it changes nothing; correct it or remove it")
	}
	return nil
}

func apply(o Object, edit Edit) (Object, error) {
	data, err := o.MarshalJSON()
	if err == nil {
		data, err = edit(data)
	}
	patched := &unstructured.Unstructured{}
	if err == nil {
		err = kubejson.Unmarshal(data, &patched.Object)
	}
	if err != nil {
		return nil, err
	}
	if err := identified(patched); err != nil {
		return nil, fmt.Errorf("the result %w", err)
	}
	before := Faults(o)
	if added := slices.DeleteFunc(Faults(patched), func(f string) bool { return slices.Contains(before, f) }); len(added) > 0 {
		return nil, fmt.Errorf("the API server would refuse the result: %s", strings.Join(added, "; "))
	}
	return patched, nil
}

// candidates lists the objects of a kind or, if there is none, the kinds.
func candidates(all []Object, kind, namespace string) string {
	var named, kinds []string
	for _, o := range all {
		kinds = append(kinds, o.GetKind())
		if strings.EqualFold(o.GetKind(), kind) {
			named = append(named, fmt.Sprintf("%s (%s, in %s)", Name(o), o.GetAPIVersion(), cmp.Or(o.GetNamespace(), namespace)))
		}
	}
	if len(named) > 0 {
		return strings.Join(named, ", ")
	}
	slices.Sort(kinds)
	return "no " + kind + ", only " + strings.Join(slices.Compact(kinds), ", ")
}
