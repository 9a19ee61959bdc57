package strictyaml

import (
	"errors"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Canonical returns another program's YAML file in a form that depends only on what it says.
func Canonical(data []byte) (string, error) {
	root, err := parse(data)
	if err != nil {
		return "", err
	}
	if root.Kind != yaml.MappingNode {
		return "", errors.New("expected fields, starting with apiVersion and kind")
	}
	d := NewDocument("line")
	value := d.convert(root, reflect.TypeFor[any](), "", 0)
	if err := d.Err(); err != nil {
		return "", err
	}
	text, err := Marshal(value)
	return string(text), err
}
