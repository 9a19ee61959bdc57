package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one mistake in a file.
type Problem struct {
	Line    int    `json:"line,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Error lists every problem of one file.
type Error struct {
	File     string
	Problems []Problem
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		where := e.File
		if p.Line > 0 {
			where += fmt.Sprintf(":%d", p.Line)
		}
		if p.Field != "" {
			where += ": " + p.Field
		}
		lines[i] = where + ": " + p.Message
	}
	return strings.Join(lines, "\n")
}

// Document collects the problems of a decoded file. It knows each field's
// line, so validation can report by field path, such as "nodes[2].address".
type Document struct {
	file     string
	lines    map[string]int
	broken   map[string]bool
	given    map[string]bool
	problems []Problem
	budget   int
}

// NewDocument returns a Document with no lines, for values that come from no file.
func NewDocument(name string) *Document {
	return &Document{
		file: name, budget: MaxValues,
		lines: map[string]int{}, broken: map[string]bool{}, given: map[string]bool{},
	}
}

// Given reports whether the file gives a field a single value, which tells a
// written zero from an absent field.
func (d *Document) Given(field string) bool { return d.given[field] }

// Addf records a problem at a field, or at its nearest parent if the field is absent.
func (d *Document) Addf(field, format string, args ...any) {
	line := 0
	for f := field; f != ""; f = f[:max(strings.LastIndexAny(f, ".["), 0)] {
		if d.broken[f] {
			return // Its shape was reported; what follows from that is noise.
		}
		line = cmp.Or(line, d.lines[f])
	}
	d.problems = append(d.problems, Problem{line, field, fmt.Sprintf(format, args...)})
}

// Err returns an *Error with the problems in line order, or nil.
func (d *Document) Err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Line - b.Line })
	return &Error{d.file, d.problems}
}

// Unknown words the rejection of a name, with the nearest of the known ones.
func Unknown[S ~string](what string, got S, known []S) string {
	if len(got) > 80 {
		got = got[:80]
	}
	names := make([]string, len(known))
	nearest, least := "", len(got)/2+1
	for i, k := range known {
		names[i] = string(k)
		if n := levenshtein.ComputeDistance(strings.ToLower(string(got)), strings.ToLower(names[i])); n < least {
			nearest, least = names[i], n
		}
	}
	if nearest != "" {
		return fmt.Sprintf("unknown %s %q; did you mean %q?", what, got, nearest)
	}
	return fmt.Sprintf("unknown %s %q; use one of: %s", what, got, strings.Join(names, ", "))
}

// OneOf lower-cases a keyword in place, gives it the first choice if it is
// empty, and reports any other word.
func OneOf[S ~string](d *Document, field, what string, value *S, choices ...S) {
	*value = cmp.Or(S(strings.ToLower(string(*value))), choices[0])
	if !slices.Contains(choices, *value) {
		d.Addf(field, "%s", Unknown(what, *value, choices))
	}
}
