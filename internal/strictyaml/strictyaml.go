// Package strictyaml reads the YAML files that users write. It decodes into
// structs by their json tags and reports every mistake at once, with lines.
package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on input, far above real use.
const (
	MaxSize   = 4 << 20
	MaxDepth  = 64
	MaxValues = 500_000 // counted after aliases are expanded
)

// APIVersion is the format version of every YAML file that kubeferry reads.
const APIVersion = "kubeferry/v1"

// ReadFile reads a file, but no more of it than Decode needs to refuse it.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxSize+1))
}

// Decode fills the struct that out points to from a file of the given kind. An
// error means that nothing could be read; lesser problems are in the Document.
func Decode(file string, data []byte, kind string, out any) (*Document, error) {
	d := NewDocument(file)
	root, err := parse(data)
	if err != nil {
		d.Addf("", "%v", err)
		return nil, d.Err()
	}
	if !d.checkFormat(root, kind) {
		return nil, d.Err()
	}
	value := d.convert(root, reflect.TypeOf(out).Elem(), "", 0)
	if d.budget < 0 {
		return nil, &Error{file, d.problems[len(d.problems)-1:]}
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, out)
	}
	if err != nil {
		d.Addf("", "%v", err)
		return nil, d.Err()
	}
	return d, nil
}

func parse(data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	if err := checkEncoding(data); err != nil {
		return nil, err
	}
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		err := dec.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, data)
		case doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf("a second YAML document starts at line %d; the file must hold one", doc.Content[0].Line)
		default:
			root = doc.Content[0]
		}
	}
}

func syntaxError(err error, data []byte) error {
	msg := "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")
	// The parser quotes the name, which may be a password.
	if before, _, isAlias := strings.Cut(msg, "unknown anchor "); isAlias {
		msg = before + "a value starts with *, and no anchor has its name; put it in quotes"
	}
	if bytes.Contains(data, []byte("\n\t")) {
		msg += " (indent with spaces, not tabs)"
	}
	return errors.New(msg)
}

// checkFormat runs first, so that a newer format is refused by its name and
// not by a list of the fields that it added.
func (d *Document) checkFormat(root *yaml.Node, kind string) bool {
	if root.Kind != yaml.MappingNode {
		d.Addf("", "expected fields, starting with \"apiVersion: %s\"", APIVersion)
		return false
	}
	want := map[string]string{"apiVersion": APIVersion, "kind": kind}
	ok := true
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i].Value, root.Content[i+1]
		expected, isHeader := want[key]
		delete(want, key)
		if !isHeader || strings.EqualFold(value.Value, expected) {
			continue
		}
		ok, d.lines[key] = false, value.Line
		if key == "apiVersion" && strings.HasPrefix(value.Value, "kubeferry/") {
			d.Addf(key, "format %s needs a newer kubeferry; this one reads %s", value.Value, APIVersion)
		} else {
			d.Addf(key, "is %q, expected %s", value.Value, expected)
		}
	}
	for _, key := range []string{"apiVersion", "kind"} {
		if expected, missing := want[key]; missing {
			d.Addf(key, "missing; add \"%s: %s\"", key, expected)
		}
	}
	return ok
}

// unprintable matches what JSON may hold unescaped and YAML may not.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// Marshal writes v as block-style YAML, with fields in their declared order.
func Marshal(v any) ([]byte, error) {
	encoded, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	encoded = unprintable.ReplaceAllFunc(encoded, func(r []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(r)[0]) })
	var doc yaml.Node
	if err := yaml.Unmarshal(encoded, &doc); err != nil {
		return nil, err
	}
	restyle(&doc)
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := errors.Join(enc.Encode(&doc), enc.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func restyle(n *yaml.Node) {
	// Unquoted, "<<" would read back as a merge key, and "yes" as true.
	if n.Value != "<<" && (n.Tag != "!!str" || yaml.Unmarshal([]byte(n.Value), new(bool)) != nil) {
		n.Style = 0
	}
	for _, child := range n.Content {
		restyle(child)
	}
}
