// Package patch is the format of an add-on's patches, in bundle.yaml and in cluster.yaml.
package patch

import (
	"fmt"
	"strings"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// ObjectPatch changes the objects that its target matches. It has JSON or Merge.
type ObjectPatch struct {
	Target Target `json:"target"`
	// JSON is a JSON patch (RFC 6902).
	JSON []Operation `json:"json,omitempty"`
	// Merge is a JSON merge patch (RFC 7386).
	Merge map[string]any `json:"merge,omitempty"`
}

// Target selects objects. A field that is left out matches any.
type Target struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
}

func (t Target) String() string { return strings.TrimSuffix(t.Kind+"/"+t.Name, "/") }

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op" jsonschema:"enum=add,enum=remove,enum=replace,enum=move,enum=copy,enum=test"`
	Path  string `json:"path"`
	From  string `json:"from,omitempty"`
	Value any    `json:"value,omitempty"`
}

// Validate also puts each op in lower case.
func (p *ObjectPatch) Validate(doc *strictyaml.Document, field string) {
	if p.Target.Kind == "" {
		doc.Addf(field+".target.kind", "missing")
	}
	if (len(p.JSON) == 0) == (len(p.Merge) == 0) {
		doc.Addf(field, "needs either json or merge")
	}
	for i := range p.JSON {
		p.JSON[i].validate(doc, fmt.Sprintf("%s.json[%d]", field, i))
	}
}

func (o *Operation) validate(doc *strictyaml.Document, field string) {
	if o.Op == "" {
		doc.Addf(field+".op", "missing")
		return
	}
	strictyaml.OneOf(doc, field+".op", "operation", &o.Op, "add", "remove", "replace", "move", "copy", "test")
	pointer := func(name, value string) {
		if !strings.HasPrefix(value, "/") {
			doc.Addf(field+"."+name, "%q is not a JSON pointer such as /spec/replicas", value)
		}
	}
	pointer("path", o.Path)
	switch o.Op {
	case "move", "copy":
		pointer("from", o.From)
	case "add", "replace", "test":
		if o.Value == nil {
			doc.Addf(field+".value", "missing; to delete a field, use op: remove")
		}
	}
}
