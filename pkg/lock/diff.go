package lock

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Pin is one artifact's place in a lock.
type Pin struct {
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
}

// Change is one difference between two locks.
type Change struct {
	Kind     string `json:"kind"` // such as image, file, package, addon or download
	Name     string `json:"name"`
	Platform string `json:"platform,omitempty"`
	// Old is nil for an added artifact, and New for a removed one.
	Old *Pin `json:"old,omitempty"`
	New *Pin `json:"new,omitempty"`
	// Effect says what becomes of an object that has left its add-on.
	Effect string `json:"effect,omitempty"`
}

func (p Pin) String() string { return strings.TrimSpace(p.Version + " " + p.Digest) }

func (c Change) String() string {
	what := strings.TrimSpace(c.Kind + " " + c.Name + " " + c.Platform)
	switch {
	case c.Effect != "":
		return "removed " + what + ": " + c.Effect
	case c.Old == nil:
		return "added " + what + ": " + c.New.String()
	case c.New == nil:
		return "removed " + what + ": " + c.Old.String()
	}
	return "changed " + what + ": " + c.Old.String() + " -> " + c.New.String()
}

type subject struct{ kind, name, platform string }

func (l *Lock) pins() map[subject][]Pin {
	pins := map[subject][]Pin{}
	add := func(s subject, p Pin) { pins[s] = append(pins[s], p) }
	for _, image := range l.Images {
		repository, _, _ := strings.Cut(image.Name, "@")
		tag := ""
		if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
			repository, tag = repository[:i], repository[i+1:]
		}
		add(subject{"image", repository, ""}, Pin{tag, image.Digest.String()})
	}
	for _, file := range l.Files {
		for platform, sum := range file.SHA256 {
			add(subject{"file", file.Name, platform}, Pin{file.Version, "sha256:" + sum})
		}
	}
	for _, addon := range l.Addons {
		add(subject{"addon", addon.Name, ""}, Pin{addon.Version, addon.Objects.String()})
		for _, download := range addon.Downloads {
			add(subject{"download", download.Source, ""}, Pin{download.Version, download.Digest.String()})
		}
	}
	for _, set := range l.Packages {
		for _, p := range slices.Concat(set.Resolved, set.Files) {
			s := subject{"package", set.OS + "/" + p.Name, set.Platform}
			if pin := (Pin{p.Version, "sha256:" + p.SHA256}); !slices.Contains(pins[s], pin) {
				add(s, pin)
			}
		}
	}
	return pins
}

// Diff lists what differs from one lock to the next, in a fixed order. A new
// tag of the same repository is a change, not a removal and an addition.
func Diff(from, to *Lock) []Change {
	before, after := from.pins(), to.pins()
	all := maps.Clone(before)
	maps.Copy(all, after)
	changes := []Change{}
	for _, s := range slices.SortedFunc(maps.Keys(all), func(a, b subject) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.platform, b.platform))
	}) {
		gone, added := without(before[s], after[s]), without(after[s], before[s])
		for i := range max(len(gone), len(added)) {
			c := Change{Kind: s.kind, Name: s.name, Platform: s.platform}
			if i < len(gone) {
				c.Old = &gone[i]
			}
			if i < len(added) {
				c.New = &added[i]
			}
			changes = append(changes, c)
		}
	}
	return changes
}

func without(pins, others []Pin) []Pin {
	rest := slices.DeleteFunc(slices.Clone(pins), func(p Pin) bool { return slices.Contains(others, p) })
	slices.SortFunc(rest, func(a, b Pin) int { return cmp.Compare(a.String(), b.String()) })
	return rest
}
