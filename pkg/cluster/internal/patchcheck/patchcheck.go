// Package patchcheck compares a patch on another program's configuration with
// that program's types. The programs ignore an unknown field, and stop on a
// value of the wrong type, so neither mistake may reach a node.
package patchcheck

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeproxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Kubelet checks a merge patch on the KubeletConfiguration.
func Kubelet(doc *strictyaml.Document, field string, patch map[string]any) {
	checker{doc: doc}.patch(field, patch, reflect.TypeFor[kubelet.KubeletConfiguration]())
}

// KubeProxy checks a merge patch on the KubeProxyConfiguration.
func KubeProxy(doc *strictyaml.Document, field string, patch map[string]any) {
	checker{doc: doc}.patch(field, patch, reflect.TypeFor[kubeproxy.KubeProxyConfiguration]())
}

// Pod checks a strategic merge patch on a static pod.
func Pod(doc *strictyaml.Document, field string, patch map[string]any) {
	checker{doc: doc, strategic: true}.patch(field, patch, reflect.TypeFor[corev1.Pod]())
}

// removedFields are those that a supported Kubernetes has and the linked types
// no longer do. A cluster file names no version, so it may use them.
var removedFields = map[reflect.Type][]string{
	reflect.TypeFor[corev1.PodSpec](): {"workloadRef"}, // 1.35
}

type checker struct {
	doc *strictyaml.Document
	// strategic allows the directives of a strategic merge patch.
	strategic bool
}

func (c checker) patch(field string, patch map[string]any, t reflect.Type) {
	// A patch that was built in Go may hold any types; JSON has only six.
	var plain any
	if err := convert(patch, &plain); err != nil {
		c.doc.Addf(field, "%v", err)
		return
	}
	c.value(field, plain, t)
}

func (c checker) value(field string, value any, t reflect.Type) {
	if value == nil { // It removes the field.
		return
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields, isObject := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		c.decode(field, value, t)
	case isObject && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		c.object(field, fields, t)
	case isList && t.Kind() == reflect.Slice:
		c.list(field, items, t.Elem())
	default:
		c.decode(field, value, t)
	}
}

func (c checker) object(field string, fields map[string]any, t reflect.Type) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch {
		case c.isDirective(key), slices.Contains(removedFields[t], key):
		case t.Kind() == reflect.Map:
			c.value(field+"."+key, fields[key], t.Elem())
		default:
			c.structField(field+"."+key, key, fields[key], t)
		}
	}
}

func (c checker) structField(field, key string, value any, parent reflect.Type) {
	known := jsonFields(parent)
	t, found := known[key]
	if !found {
		c.doc.Addf(field, "%s", strictyaml.Unknown("field", key, slices.Sorted(maps.Keys(known))))
		return
	}
	c.value(field, value, t)
}

func (c checker) list(field string, items []any, t reflect.Type) {
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if c.strategic && len(fields) == 1 && fields["$patch"] != nil {
			continue // It is about the list, and no item of it.
		}
		c.value(fmt.Sprintf("%s[%d]", field, i), item, t)
	}
}

// decode leaves the verdict to the type's own decoder, as the program will.
func (c checker) decode(field string, value any, t reflect.Type) {
	if err := convert(value, reflect.New(t).Interface()); err != nil {
		c.doc.Addf(field, "expected %s", describe(t))
	}
}

func (c checker) isDirective(key string) bool {
	name, _, _ := strings.Cut(key, "/")
	directives := []string{"$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"}
	return c.strategic && slices.Contains(directives, name)
}

// jsonFields returns a struct's fields by their names in JSON.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			maps.Copy(fields, jsonFields(f.Type))
		case name != "" && name != "-":
			fields[name] = f.Type
		}
	}
	return fields
}

func convert(from, to any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to)
}

// describe says what a type takes. No message repeats the value, which may be a password.
func describe(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[metav1.Duration]():
		return "a duration, such as 30s"
	case t == reflect.TypeFor[resource.Quantity](), t == reflect.TypeFor[resource.QuantityValue]():
		return "a quantity, such as 100m or 1Gi"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return "a value of the Kubernetes type " + t.Name()
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt():
		return fmt.Sprintf("a whole number that fits in %d bits", t.Bits())
	case zero.CanUint():
		return "a whole number, 0 or more"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.String:
		return "text; put a number, yes or no in quotes"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	}
	return "fields, such as {name: value}"
}
