package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/shlex"
	"go.yaml.in/yaml/v3"
)

var (
	section = regexp.MustCompile(`^\[([^\]:]+)(?::(\w+))?\]\s*([#;].*)?$`)
	// People leave templates unquoted, spaces and all.
	template = regexp.MustCompile(`\{\{.*?\}\}`)
)

func (inv *Inventory) readINI(text string) error {
	_, g := inv.group("ungrouped")
	kind := ""
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		var err error
		switch header := section.FindStringSubmatch(line); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case header != nil:
			_, g = inv.group(header[1])
			if kind = strings.ToLower(header[2]); kind != "" && kind != "vars" && kind != "children" {
				err = fmt.Errorf("%q is neither vars nor children", kind)
			}
		case kind == "children":
			child, _ := inv.group(strings.Fields(line)[0])
			g.Children = append(g.Children, child)
		case kind == "vars":
			name, value, _ := strings.Cut(line, "=")
			g.Vars[strings.TrimSpace(name)] = strings.TrimSpace(value)
		default:
			err = inv.readHostLine(g, line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

func (inv *Inventory) readHostLine(g *Group, line string) error {
	words, err := shlex.Split(template.ReplaceAllStringFunc(line, oneWord))
	if err != nil || len(words) == 0 {
		return errors.New("a quote is not closed")
	}
	vars := Vars{}
	for i, word := range words[1:] {
		name, value, isPair := strings.Cut(word, "=")
		if !isPair { // The word is not shown: it may be part of a password.
			return fmt.Errorf("word %d is not name=value", i+2)
		}
		vars[name] = value
	}
	return inv.add(g, words[0], vars)
}

// oneWord keeps a template's spaces and quotes from splitting a host's line.
func oneWord(template string) string {
	if name := referenceIn(template); name != "" {
		return "{{" + name + "}}"
	}
	return "{{}}"
}

func (inv *Inventory) readYAML(text string) error {
	var document yaml.Node
	var whole any // Decoding refuses duplicate keys, and aliases that loop or explode.
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return err
	}
	if err := document.Decode(&whole); err != nil {
		return err
	}
	return pairs(document.Content[0], func(name string, value *yaml.Node) error {
		_, err := inv.readGroup(name, value)
		return err
	})
}

// pairs walks a mapping in file order. An empty value is an empty mapping.
func pairs(n *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Kind != yaml.MappingNode && n.ShortTag() != "!!null" {
		return fmt.Errorf("line %d: expected names, each followed by a colon", n.Line)
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		var err error
		if key, value := n.Content[i], n.Content[i+1]; key.ShortTag() == "!!merge" {
			err = pairs(value, visit)
		} else {
			err = visit(key.Value, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (inv *Inventory) readGroup(name string, n *yaml.Node) (string, error) {
	name, g := inv.group(name)
	return name, pairs(n, func(key string, value *yaml.Node) error {
		switch strings.ToLower(key) {
		case "vars":
			return readVars(value, g.Vars)
		case "hosts":
			return pairs(value, func(host string, value *yaml.Node) error {
				vars := Vars{}
				return errors.Join(readVars(value, vars), inv.add(g, host, vars))
			})
		case "children":
			return pairs(value, func(child string, value *yaml.Node) error {
				child, err := inv.readGroup(child, value)
				g.Children = append(g.Children, child)
				return err
			})
		}
		return fmt.Errorf("line %d: group %s has %q; expected hosts, children or vars", value.Line, name, key)
	})
}

func readVars(n *yaml.Node, into Vars) error {
	return pairs(n, func(name string, value *yaml.Node) error {
		var resolved any // An alias must not outlive its anchor.
		if err := value.Decode(&resolved); err != nil {
			return err
		}
		text, err := yaml.Marshal(resolved)
		into[name] = string(text)
		return err
	})
}
