package discover

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// maxDepth limits how often a string inside a string is parsed.
const maxDepth = 4

// secretNames end the names of settings whose values must reach no output and no registry.
var secretNames = []string{"password", "passwd", "secret", "token", "key", "credentials"}

// text searches a string: a reference, a YAML or JSON document, or free text.
func (s *scanner) text(at place, key, text string) {
	text = strings.TrimSpace(text)
	if text == "" || slices.Contains(secretNames, lastWord(key)) {
		return
	}
	if !strings.ContainsFunc(text, separates) && !strings.Contains(text, "=") {
		// A base image's tag comes from elsewhere, so it is not latest.
		s.consider(at, text, namesImage(key) && (hasVersion(text) || !slices.Contains(words(key), "base")))
		return
	}
	if documents, ok := structured(text); ok && at.depth < maxDepth {
		at.depth++
		for _, document := range documents {
			s.walk(at, key, document)
		}
		return
	}
	for line := range strings.Lines(text) {
		s.line(at, key, strings.TrimSpace(line))
	}
}

func separates(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;()[]}", r) }

// line searches a line of a script, a template or another kind of configuration.
// There, a word must have a tag or a digest to count as an image.
func (s *scanner) line(at place, key, line string) {
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
		return
	}
	var name string
	for _, word := range strings.FieldsFunc(line, separates) {
		if i := strings.LastIndex(word, "="); i >= 0 {
			if i > 0 {
				name = word[:i]
			}
			word = word[i+1:]
		}
		if word == "" || word == ":" {
			continue
		}
		if hasVersion(word) && !slices.Contains(secretNames, lastWord(name)) {
			s.consider(at, word, namesImage(key) || namesImage(name))
		}
		name = word
	}
}

// structured parses text that consists of YAML or JSON mappings and lists.
func structured(text string) (documents []any, ok bool) {
	if !strings.ContainsAny(text[:1], "{[") && !strings.Contains(text, ":\n") && !strings.Contains(text, ": ") {
		return nil, false
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		top := root.Content[0]
		if top.Kind == yaml.ScalarNode && top.Tag != "!!null" || isProse(top) {
			return nil, false
		}
		documents = append(documents, plain(top, objects.MaxDepth))
	}
}

// isProse reports whether a mapping is only a script or a sentence that has a colon in it.
func isProse(n *yaml.Node) bool {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if key := n.Content[i]; key.Style == 0 && strings.ContainsAny(key.Value, " =") {
			return true
		}
	}
	return false
}

// plain converts some levels of a node, keeping scalars as they are written: the
// tag 1.10 is not 1.1. It follows no alias of a mapping or a list, whose content is
// searched where it is defined, so a document cannot expand.
func plain(n *yaml.Node, levels int) any {
	if n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.ScalarNode && len(n.Alias.Value) <= maxReference {
		n = n.Alias
	}
	switch {
	case levels == 0:
		return nil
	case n.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i < len(n.Content); i += 2 {
			fields[n.Content[i].Value] = plain(n.Content[i+1], levels-1)
		}
		return fields
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = plain(item, levels-1)
		}
		return items
	case n.Kind == yaml.ScalarNode && n.Tag != "!!null":
		return n.Value
	}
	return nil
}
