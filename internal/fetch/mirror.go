package fetch

import (
	"fmt"
	"slices"
	"strings"
)

type mirror struct{ from, to string }

// mirrors are sorted so that the longest prefix wins.
type mirrors []mirror

func parseMirrors(specs []string) (mirrors, error) {
	var all mirrors
	for i, spec := range specs {
		from, to, _ := strings.Cut(spec, "=")
		m := mirror{strings.TrimRight(from, "/"), strings.TrimRight(to, "/")}
		if m.from == "" || m.to == "" || isURL(m.from) && !isURL(m.to) {
			return nil, fmt.Errorf("mirror %d is not REGISTRY=HOST[/PREFIX] or URL=URL", i+1) // Its text may hold a password.
		}
		if !isURL(m.from) {
			m.from = strings.ToLower(m.from)
			m.to = strings.TrimPrefix(strings.TrimPrefix(m.to, "https://"), "http://")
		}
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b mirror) int { return len(b.from) - len(a.from) })
	return all, nil
}

func isURL(s string) bool { return strings.Contains(s, "://") }

// rewrite redirects a URL or a repository. A prefix matches whole path segments only.
func (all mirrors) rewrite(name string) string {
	for _, m := range all {
		if rest, ok := strings.CutPrefix(name, m.from); ok && (rest == "" || rest[0] == '/') {
			return m.to + rest
		}
	}
	return name
}
