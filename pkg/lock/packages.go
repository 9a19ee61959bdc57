package lock

import (
	"slices"
)

// PackageSet pins one item of the spec's packages, for one platform.
type PackageSet struct {
	OS       string `json:"os"`
	Platform string `json:"platform"`
	// Names and Repositories are what was asked. Resolved is the answer, dependencies included.
	Names        []string  `json:"names,omitempty"`
	Repositories []string  `json:"repositories,omitempty"`
	Resolved     []Package `json:"resolved,omitempty"`
	// Files are those of the spec's files that suit the platform.
	Files []Package `json:"files,omitempty"`
}

// Package pins a deb or an rpm.
type Package struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Architecture string `json:"architecture"`
	// Source is the upstream URL or the local path.
	Source string `json:"source"`
	SHA256 string `json:"sha256"`
}

// Resolved returns the packages that the lock has for the question that a set asks, or nil.
func (l *Lock) Resolved(question PackageSet) []Package {
	for _, set := range l.Packages {
		sameHosts := set.OS == question.OS && set.Platform == question.Platform
		if sameHosts && slices.Equal(set.Names, question.Names) && slices.Equal(set.Repositories, question.Repositories) {
			return set.Resolved
		}
	}
	return nil
}

// PackageFile returns the pin of a file that the spec lists for an OS.
func (l *Lock) PackageFile(os, source string) (Package, bool) {
	for _, set := range l.Packages {
		i := slices.IndexFunc(set.Files, func(p Package) bool { return p.Source == source })
		if set.OS == os && i >= 0 {
			return set.Files[i], true
		}
	}
	return Package{}, false
}
