package patchcheck

import (
	"reflect"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Document checks a whole YAML file against the struct that out points to, and reports whether it could fill that.
func Document(doc *strictyaml.Document, field, text string, out any) bool {
	var fields map[string]any
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		doc.Addf(field, "%v", err)
		return false
	}
	checker{doc: doc}.patch(field, fields, reflect.TypeOf(out))
	return convert(fields, out) == nil
}
