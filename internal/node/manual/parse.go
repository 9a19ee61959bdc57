package manual

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

// parser reads one page.
type parser struct {
	page   string
	source []byte
	// links are the topics that the current block refers to.
	links []string
}

// parse splits a page at its headings. It must begin with one.
func parse(page string, source []byte) (found []Topic) {
	p := &parser{page: page, source: source}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	for _, node := range children(document) {
		if h, is := node.(*ast.Heading); is {
			found = append(found, p.topic(h))
			continue
		}
		last := &found[len(found)-1]
		last.blocks = append(last.blocks, p.blocks(node)...)
	}
	return found
}

func children(parent ast.Node) (nodes []ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		nodes = append(nodes, node)
	}
	return nodes
}

// notInAnchor is what GitHub leaves out of a heading's anchor, which the pages' links use.
var notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)

func (p *parser) topic(h *ast.Heading) Topic {
	t := Topic{Name: p.page, Title: breakable(p.inline(h)), level: h.Level}
	if h.Level > 1 {
		anchor := notInAnchor.ReplaceAllString(strings.ToLower(t.Title), "")
		t.Name += "/" + strings.ReplaceAll(anchor, " ", "-")
	}
	return t
}

func (p *parser) blocks(node ast.Node) (blocks []block) {
	add := func(paragraphs []paragraph, messages []string) {
		blocks = append(blocks, block{paragraphs: paragraphs, links: p.links, messages: messages})
		p.links = nil
	}
	switch node := node.(type) {
	case *table.Table:
		rows := children(node)
		for _, row := range rows[1:] {
			add(p.row(rows[0], row), p.messages(rows[0], row))
		}
	case *ast.List:
		for i, item := range children(node) {
			marker := "- "
			if node.IsOrdered() {
				marker = fmt.Sprintf("%d. ", node.Start+i)
			}
			add(p.item(marker, item), nil)
		}
	default:
		add([]paragraph{p.paragraph(node)}, nil)
	}
	return blocks
}

func (p *parser) paragraph(node ast.Node) paragraph {
	if code, is := node.(*ast.FencedCodeBlock); is {
		return paragraph{indent: 4, words: string(code.Lines().Value(p.source)), verbatim: true}
	}
	return paragraph{words: p.inline(node)}
}

func (p *parser) item(marker string, item ast.Node) (paragraphs []paragraph) {
	for _, node := range children(item) {
		next := p.paragraph(node)
		next.indent += len(marker)
		paragraphs = append(paragraphs, next)
	}
	paragraphs[0].marker = marker
	return paragraphs
}

// row gives each cell a paragraph, since the tables are far wider than a console.
func (p *parser) row(header, row ast.Node) []paragraph {
	titles, cells := children(header), children(row)
	paragraphs := []paragraph{{words: p.inline(cells[0])}}
	for i := 1; i < len(cells); i++ {
		if words := p.inline(cells[i]); words != "" {
			paragraphs = append(paragraphs, paragraph{indent: 4, words: p.inline(titles[i]) + ": " + words})
		}
	}
	return paragraphs
}

// messages returns those that a row explains, in a table whose first column is Message.
func (p *parser) messages(header, row ast.Node) (messages []string) {
	if p.inline(header.FirstChild()) != "Message" {
		return nil
	}
	for _, node := range children(row.FirstChild()) {
		if node.Kind() == ast.KindCodeSpan {
			messages = append(messages, p.inline(node))
		}
	}
	return messages
}

func (p *parser) inline(parent ast.Node) string {
	var words strings.Builder
	for _, node := range children(parent) {
		switch node := node.(type) {
		case *ast.Text:
			words.Write(node.Value(p.source))
			if node.SoftLineBreak() {
				words.WriteString(" ")
			}
		case *ast.CodeSpan:
			words.WriteString(unbreakable("`" + p.inline(node) + "`"))
		case *ast.Link:
			words.WriteString(p.inline(node) + " " + unbreakable("["+p.target(string(node.Destination))+"]"))
		default:
			words.WriteString(p.inline(node))
		}
	}
	return words.String()
}

// target words a link as what to type, or where to look outside the manual.
func (p *parser) target(link string) string {
	if strings.Contains(link, "/") {
		return strings.TrimPrefix(link, "../")
	}
	file, section, _ := strings.Cut(link, "#")
	name := p.page
	if file != "" {
		name = strings.TrimSuffix(file, ".md")
	}
	if section != "" {
		name += "/" + section
	}
	p.links = append(p.links, name)
	return "help " + name
}
