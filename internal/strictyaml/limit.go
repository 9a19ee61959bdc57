package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// Limit checks a stream of documents that another decoder is about to expand:
// their syntax, their nesting, and their size once aliases are followed.
func Limit(data []byte, maxSize, maxDepth int) error {
	tooLarge := fmt.Errorf("it is past the limit of %d MiB or %d levels of nesting, with aliases expanded", maxSize>>20, maxDepth)
	if len(data) > maxSize {
		return tooLarge
	}
	if err := checkEncoding(data); err != nil {
		return err
	}
	left := maxSize
	var fits func(n *yaml.Node, depth int) bool
	fits = func(n *yaml.Node, depth int) bool {
		if n.Kind == yaml.AliasNode {
			n = n.Alias
		}
		if left -= 1 + len(n.Value); left < 0 || depth > maxDepth {
			return false
		}
		for _, child := range n.Content {
			if !fits(child, depth+1) {
				return false
			}
		}
		return true
	}
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(err, data)
		}
		if !fits(&doc, 0) {
			return tooLarge
		}
	}
}
