package objects

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// CheckSeparated refuses manifests that were joined without `---`. They parse as
// one mapping, in which the later object's fields replace the earlier one's.
func CheckSeparated(text []byte) error {
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := dec.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, root := range doc.Content {
			if line := secondManifest(root); line > 0 {
				return fmt.Errorf("line %d starts a second object in the same YAML document, "+
					"so the first would be lost; put a line with `---` before it", line)
			}
		}
	}
}

// secondManifest returns the line at which a mapping starts over, or 0. Charts
// repeat keys by accident, and Helm and kubectl accept that. So only a second
// kind with a body of its own counts, and only if a value is lost.
func secondManifest(root *yaml.Node) (line int) {
	if root.Kind != yaml.MappingNode {
		return 0
	}
	values := map[string]*yaml.Node{}
	counts := map[string]int{}
	lost := false
	for pair := range slices.Chunk(root.Content, 2) {
		key := strings.TrimPrefix(pair[0].Value, "\ufeff") // The second file may bring its own mark.
		if earlier := values[key]; earlier != nil {
			lost = lost || !sameNode(earlier, pair[1])
			if line == 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
				line = pair[0].Line
			}
		}
		values[key] = pair[1]
		counts[key]++
	}
	if !lost || counts["kind"] < 2 || counts["metadata"]+counts["items"] < 2 {
		return 0
	}
	return line
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}
