package strictyaml

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubeferry/kubeferry/internal/memo"
)

// convert turns a node into the JSON value that fits t. A node of the wrong
// shape is reported and dropped, so that the rest of the file is still checked.
func (d *Document) convert(n *yaml.Node, t reflect.Type, field string, depth int) any {
	if d.budget < 0 {
		return nil
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	d.budget -= 1 + len(n.Value)/64 // A long text counts as many values.
	if d.budget < 0 || depth > MaxDepth {
		d.budget = -1
		d.problems = append(d.problems, Problem{Line: n.Line, Message: fmt.Sprintf(
			"past the limit of %d levels of nesting or %d values, with aliases expanded", MaxDepth, MaxValues)})
		return nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	kind := t.Kind()
	free := kind == reflect.Interface
	switch {
	case n.Tag == "!!null":
		return nil
	case n.Kind == yaml.MappingNode && (free || kind == reflect.Map || kind == reflect.Struct):
		return d.mapping(n, t, field, depth)
	case n.Kind == yaml.SequenceNode && (free || kind == reflect.Slice):
		if !free {
			t = t.Elem()
		}
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			path := fmt.Sprintf("%s[%d]", field, i)
			d.lines[path] = item.Line
			items[i] = d.convert(item, t, path, depth+1)
		}
		return items
	case n.Kind == yaml.ScalarNode:
		d.given[field] = true
		if value, ok := scalar(n, t); ok {
			return value
		}
	}
	d.Addf(field, "expected %s", describe(kind))
	d.broken[field] = true
	return nil
}

func scalar(n *yaml.Node, t reflect.Type) (any, bool) {
	switch t.Kind() {
	case reflect.String:
		return n.Value, true // As typed: 3.10 is not 3.1.
	case reflect.Struct:
		// A field tagged yaml:"shorthand" may stand for its whole struct.
		for f := range t.Fields() {
			if f.Tag.Get("yaml") == "shorthand" {
				return map[string]string{jsonName(f): n.Value}, true
			}
		}
	case reflect.Bool, reflect.Int, reflect.Interface:
		if n.Tag == "!!timestamp" && t.Kind() == reflect.Interface {
			return n.Value, true
		}
		// Free values go to Helm or Kubernetes, to which an unquoted "no" is false.
		if flag := false; t.Kind() == reflect.Interface && n.Style == 0 && n.Decode(&flag) == nil {
			return flag, true
		}
		if n.Tag == "!!float" && t.Kind() == reflect.Int { // Decode would drop the fraction.
			return nil, false
		}
		value := reflect.New(t)
		err := n.Decode(value.Interface())
		return value.Elem().Interface(), err == nil
	}
	return nil, false
}

func (d *Document) mapping(n *yaml.Node, t reflect.Type, field string, depth int) map[string]any {
	out, inherited := map[string]any{}, map[string]any{}
	for i := 0; i < len(n.Content) && d.budget >= 0; i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if key.Tag == "!!merge" {
			bases := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				bases = value.Content
			}
			for _, base := range slices.Backward(bases) {
				fields, _ := d.convert(base, t, field, depth+1).(map[string]any)
				maps.Copy(inherited, fields)
			}
			continue
		}
		d.budget--
		path := strings.TrimPrefix(field+"."+key.Value, ".")
		d.lines[path] = key.Line
		_, twice := out[key.Value]
		valueType, known := fieldType(t, key.Value)
		switch {
		case key.Kind != yaml.ScalarNode:
			d.Addf(path, "a field's name must be plain text; quote text that starts with { or [")
		case twice:
			d.Addf(path, "given twice")
		case valueType == nil:
			d.problems = append(d.problems, Problem{key.Line, field, Unknown("field", key.Value, known)})
		default:
			out[key.Value] = d.convert(value, valueType, path, depth+1)
		}
	}
	maps.Copy(inherited, out)
	return inherited
}

// fieldType returns the type under a key, or nil and the keys that exist.
func fieldType(t reflect.Type, key string) (reflect.Type, []string) {
	switch t.Kind() {
	case reflect.Interface:
		return t, nil
	case reflect.Map:
		return t.Elem(), nil
	}
	fields, _ := fieldsOf(t)
	if i := slices.Index(fields.names, key); i >= 0 {
		return fields.types[i], nil
	}
	return nil, slices.Clone(fields.names)
}

// structFields are those that a file may set.
type structFields struct {
	names []string
	types []reflect.Type
}

var fieldsOf = memo.Func(func(t reflect.Type) (fields structFields, _ error) {
	for _, f := range reflect.VisibleFields(t) {
		if name := jsonName(f); name != "" && name != "-" {
			fields.names = append(fields.names, name)
			fields.types = append(fields.types, f.Type)
		}
	}
	return fields, nil
})

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

func describe(kind reflect.Kind) string {
	switch kind {
	case reflect.Slice:
		return "a list, such as [a, b]"
	case reflect.Map, reflect.Struct:
		return "fields, such as {name: value}"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	default:
		return "text"
	}
}
