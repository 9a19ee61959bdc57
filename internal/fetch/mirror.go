package fetch

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

type mirror struct {
	from, to string
	// given is FROM as the user wrote it. One entry may stand for two prefixes.
	given string
}

// mirrors are sorted so that the longest prefix wins.
type mirrors []mirror

// The errors name an entry by its number, since its text may hold a password.
func parseMirrors(specs []string) (mirrors, error) {
	var all mirrors
	for i, spec := range specs {
		given, to, _ := strings.Cut(spec, "=")
		from := strings.TrimRight(strings.TrimPrefix(given, "oci://"), "/")
		to = strings.TrimRight(strings.TrimPrefix(to, "oci://"), "/")
		switch {
		case from == "" || to == "" || isURL(from) && !isURL(to):
			return nil, fmt.Errorf("mirror %d is not REGISTRY=HOST[/PREFIX] or URL=URL", i+1)
		case isURL(from):
			all = append(all, mirror{canonicalURL(from), to, Redact(given)})
		case strings.Contains(to, "@"):
			return nil, fmt.Errorf("mirror %d has a login in a registry's address; remove it, and run `docker login`", i+1)
		default:
			to = strings.TrimPrefix(strings.TrimPrefix(to, "https://"), "http://")
			for _, prefix := range repositoryPrefixes(strings.ToLower(from)) {
				all = append(all, mirror{prefix, to, given})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b mirror) int { return len(b.from) - len(a.from) })
	return all, nil
}

// repositoryPrefixes has two answers for docker.io/nginx, which is both an image and an organization.
func repositoryPrefixes(from string) []string {
	return slices.Compact([]string{qualify(from), CanonicalRepository(from)})
}

func canonical(name string) string {
	if isURL(name) {
		return canonicalURL(name)
	}
	return CanonicalRepository(name)
}

// rewrite redirects a URL or a repository. A prefix matches whole path segments only.
func (all mirrors) rewrite(name string) string {
	for _, m := range all {
		if rest, ok := cutSegments(canonical(name), m.from); ok {
			return m.to + rest
		}
	}
	return name
}

// Mirrored returns where a URL or a repository is really read from. It may hold a mirror's password.
func (c *Client) Mirrored(name string) string { return c.mirrors.rewrite(name) }

// OnMirror reports whether a URL, which may be oci://, names the host of any mirror.
func (c *Client) OnMirror(u *url.URL) bool {
	return slices.ContainsFunc(c.mirrors, func(m mirror) bool {
		if !isURL(m.to) {
			m.to = "oci://" + m.to
		}
		to, err := url.Parse(m.to)
		return err == nil && strings.EqualFold(to.Hostname(), u.Hostname())
	})
}

// UnmatchedMirrors returns, in order, each FROM that matches none of some URLs and repositories.
func (c *Client) UnmatchedMirrors(names []string) []string {
	matched := map[string]bool{}
	for _, name := range names {
		name = canonical(strings.TrimPrefix(name, "oci://"))
		for _, m := range c.mirrors {
			if _, ok := cutSegments(name, m.from); ok {
				matched[m.given] = true
			}
		}
	}
	var unmatched []string
	for _, m := range c.mirrors {
		if !matched[m.given] {
			unmatched = append(unmatched, m.given)
		}
	}
	slices.Sort(unmatched)
	return slices.Compact(unmatched)
}
