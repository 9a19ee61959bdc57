package inventory

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Vars are variables, each as YAML text. Ansible's INI values are Python
// literals, which YAML reads too.
type Vars map[string]string

const (
	vaultHeader = "$ANSIBLE_VAULT;"
	// maxReferences ends variables that refer to each other.
	maxReferences = 1000
)

// Why a value is unknown. None shows the value, which may be a secret.
var (
	errEncrypted = errors.New("it is encrypted with Ansible Vault")
	errTemplate  = errors.New("it is a template, which only Ansible can evaluate")
	errType      = errors.New("it is not the kind of value that Kubespray expects")
)

var reference = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w*)\s*\}\}$`)

// referenceIn returns the variable's name if text is only a template such as {{ name }}.
func referenceIn(text string) string {
	if match := reference.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// Has reports whether a variable is set, even if Get cannot read it.
func (v Vars) Has(name string) bool {
	_, set := v[name]
	return set
}

// Get returns a variable's value, or the zero value if it is not set. It follows
// a template that only names another variable, and fails on any other.
func Get[T any](v Vars, name string) (T, error) {
	var value, zero T
	if !v.Has(name) {
		return zero, nil
	}
	r := resolver{vars: v, left: maxReferences}
	node, err := r.variable(name)
	if err != nil {
		return zero, err
	}
	if node.Decode(&value) != nil {
		return zero, errType
	}
	return value, nil
}

type resolver struct {
	vars Vars
	left int
}

func (r *resolver) variable(name string) (*yaml.Node, error) {
	r.left--
	text, set := r.vars[name]
	if !set || r.left < 0 {
		return nil, errTemplate
	}
	node := new(yaml.Node)
	// INI leaves a template unquoted, and YAML would read its braces as a mapping.
	if strings.HasPrefix(text, "{{") || strings.HasPrefix(text, "{%") {
		node.SetString(text)
	} else if yaml.Unmarshal([]byte(text), node) != nil {
		return nil, errType
	}
	return node, r.expand(node)
}

// expand replaces the references in a value with what they name.
func (r *resolver) expand(n *yaml.Node) error {
	if name := referenceIn(n.Value); name != "" {
		named, err := r.variable(name)
		if err != nil {
			return err
		}
		*n = *named
		return nil
	}
	if strings.HasPrefix(n.Value, vaultHeader) {
		return errEncrypted
	}
	if strings.Contains(n.Value, "{{") || strings.Contains(n.Value, "{%") {
		return errTemplate
	}
	for _, child := range n.Content {
		if err := r.expand(child); err != nil {
			return err
		}
	}
	return nil
}
