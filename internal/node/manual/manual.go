// Package manual shows the pages of docs on a node, where there is no browser and no search engine.
package manual

import (
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/kubeferry/kubeferry/docs"
)

// Topic is a page, or one section of a page.
type Topic struct {
	// Name is "runbooks" for a page, and "runbooks/a-lost-disk" for a section.
	Name  string
	Title string
	level int
	// blocks are the topic's own, without those of the sections within it.
	blocks []block
}

// topics lists each page, followed by its sections. Only a command that shows them pays for reading them.
var topics = sync.OnceValue(func() (all []Topic) {
	files, _ := fs.Glob(docs.Pages, "*.md") // Neither call can fail on embedded files.
	for _, file := range files {
		source, _ := docs.Pages.ReadFile(file)
		all = append(all, parse(strings.TrimSuffix(file, ".md"), source)...)
	}
	return all
})

// Pages lists the topics that are whole pages.
func Pages() []Topic {
	return slices.DeleteFunc(slices.Clone(topics()), func(t Topic) bool { return t.level > 1 })
}

// Find returns the topic of a name. It also takes a link's spelling, as in runbooks.md#a-lost-disk,
// and a section's name or title alone, if only one page has it.
func Find(name string) (Topic, bool) {
	name = strings.NewReplacer(".md#", "/", ".md", "", "#", "/", " ", "-").Replace(strings.ToLower(name))
	var sections []Topic
	for _, t := range topics() {
		if t.Name == name {
			return t, true
		}
		if strings.HasSuffix(t.Name, "/"+name) {
			sections = append(sections, t)
		}
	}
	if len(sections) != 1 {
		return Topic{}, false
	}
	return sections[0], true
}

// Text returns the topic and the sections within it, for a screen of 80 columns.
func (t Topic) Text() string {
	all := topics()
	first := slices.IndexFunc(all, func(other Topic) bool { return other.Name == t.Name })
	var parts []string
	for i, section := range all[first:] {
		if i > 0 && section.level <= t.level {
			break
		}
		parts = append(parts, heading(section.Title, section.level))
		for _, b := range section.blocks {
			parts = append(parts, b.text())
		}
	}
	return strings.Join(parts, "\n")
}
