package manual

import (
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
)

const columns = 79

// block is what a search finds: a paragraph, a list's item, a table's row or an example.
type block struct {
	paragraphs []paragraph
	// links are the topics that it refers to, and messages those that it explains.
	links, messages []string
}

type paragraph struct {
	indent int
	// marker takes the place of the first line's indent.
	marker string
	words  string
	// verbatim is true of commands and files, whose lines must stay whole.
	verbatim bool
}

func (b block) text() string {
	var text strings.Builder
	for _, p := range b.paragraphs {
		words := strings.TrimRight(p.words, "\n")
		if !p.verbatim {
			words = breakable(wordwrap.WrapString(words, uint(columns-p.indent)))
		}
		indent := strings.Repeat(" ", p.indent)
		text.WriteString(p.marker + indent[len(p.marker):] + strings.ReplaceAll(words, "\n", "\n"+indent) + "\n")
	}
	return text.String()
}

func heading(title string, level int) string {
	rule := "-"
	if level == 1 {
		rule = "="
	}
	return title + "\n" + strings.Repeat(rule, utf8.RuneCountInString(title)) + "\n"
}

// unbreakable keeps a command or a message on one line, where it can be copied.
func unbreakable(words string) string { return strings.ReplaceAll(words, " ", "\u00a0") }

func breakable(words string) string { return strings.ReplaceAll(words, "\u00a0", " ") }
