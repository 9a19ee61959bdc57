// Package objects reads, patches and searches the Kubernetes objects of an add-on.
package objects

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Limits on a manifest, and on all the objects of an add-on.
const (
	MaxSize  = 64 << 20
	MaxDepth = 200
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Name words an object for messages.
func Name(o Object) string { return o.GetKind() + "/" + o.GetName() }

// Text returns a manifest or a values file as UTF-8, if it is YAML within the limits.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	return text, strictyaml.Limit(text, MaxSize, MaxDepth)
}

// Parse reads YAML or JSON documents as kubectl does, and opens lists. Unlike
// kubectl, it refuses two manifests that were joined without `---`.
func Parse(data []byte) ([]Object, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	if err := CheckSeparated(text); err != nil {
		return nil, err
	}
	var all []Object
	dec := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for {
		var raw json.RawMessage
		if err := dec.Decode(&raw); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw) == 0 {
			continue
		}
		var value any
		if err := kubejson.Unmarshal(raw, &value); err != nil {
			return nil, err
		}
		if all, err = appendValue(all, value); err != nil {
			return nil, err
		}
	}
}

func appendValue(all []Object, value any) (_ []Object, err error) {
	if value == nil {
		return all, nil
	}
	fields, _ := value.(map[string]any)
	o := &unstructured.Unstructured{Object: fields}
	if items, listed := fields["items"]; listed && o.GetName() == "" {
		list, _ := items.([]any)
		for _, item := range list {
			if all, err = appendValue(all, item); err != nil {
				return nil, err
			}
		}
		return all, nil
	}
	if err := identified(o); err != nil {
		return nil, fmt.Errorf("object %d %w", len(all)+1, err)
	}
	return append(all, o), nil
}

func identified(o Object) error {
	switch {
	case o.GetAPIVersion() == "" || o.GetKind() == "":
		return errors.New("has no apiVersion or no kind, so it is not a Kubernetes object")
	case o.GetKind() == "Kustomization" && o.GroupVersionKind().Group == "kustomize.config.k8s.io":
		return errors.New("is a kustomization; name its folder in the add-on's `kustomize:` field instead")
	case o.GetName() == "":
		return fmt.Errorf("is a %s with no metadata.name", o.GetKind())
	}
	return nil
}

// Namespace returns the object that creates a namespace.
func Namespace(name string) Object {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion("v1")
	o.SetKind("Namespace")
	o.SetName(name)
	return o
}

// IsNamespace reports whether an object creates a namespace.
func IsNamespace(o Object) bool { return o.GetAPIVersion() == "v1" && o.GetKind() == "Namespace" }

// IsCRD reports whether an object defines a kind.
func IsCRD(o Object) bool {
	return o.GroupVersionKind().GroupKind().String() == "CustomResourceDefinition.apiextensions.k8s.io"
}

// Encode returns a JSON array in apply order: CRDs, namespaces, then the rest as given.
func Encode(all []Object) ([]byte, error) {
	rank := func(o Object) int {
		switch {
		case IsCRD(o):
			return 0
		case IsNamespace(o):
			return 1
		}
		return 2
	}
	data, err := json.Marshal(slices.SortedStableFunc(slices.Values(all), func(a, b Object) int { return rank(a) - rank(b) }))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("its objects are past the limit of %d MiB", MaxSize>>20)
	}
	return data, err
}
