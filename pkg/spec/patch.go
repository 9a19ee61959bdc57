package spec

import (
	"github.com/kubeferry/kubeferry/internal/addon/patch"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Patch changes the objects that its target matches. It has JSON or Merge.
type Patch struct {
	Target Target `json:"target"`
	// JSON is a JSON patch (RFC 6902).
	JSON []Operation `json:"json,omitempty"`
	// Merge is a JSON merge patch (RFC 7386): null removes a field, and a list
	// replaces the whole list.
	Merge map[string]any `json:"merge,omitempty"`
}

// Target selects objects. A field that is left out matches any.
type Target struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op" jsonschema:"enum=add,enum=remove,enum=replace,enum=move,enum=copy,enum=test"`
	Path  string `json:"path"`
	From  string `json:"from,omitempty"`
	Value any    `json:"value,omitempty"`
}

func (p *Patch) validate(doc *strictyaml.Document, field string) {
	checked := patch.ObjectPatch{Target: patch.Target(p.Target), Merge: p.Merge}
	for _, operation := range p.JSON {
		checked.JSON = append(checked.JSON, patch.Operation(operation))
	}
	checked.Validate(doc, field)
	for i, operation := range checked.JSON {
		p.JSON[i] = Operation(operation)
	}
}
