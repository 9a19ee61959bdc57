// Package discover finds the images that an add-on needs but that no pod spec
// names. It only reads objects, so what it finds are guesses: the bundler
// confirms them against their registries.
package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// Guess is an image that an add-on probably runs.
type Guess struct {
	Ref imageref.Ref
	// Where names the object and field, the chart's annotation or the operator that it came from.
	Where string
}

// Gap is a warning of images that may be needed and that cannot be guessed.
type Gap struct {
	Warning string
	// prefix starts the name of any image that fills the gap. If it is empty, none is known to.
	prefix string
}

// FilledBy reports whether an image is what the warning asks for.
func (g Gap) FilledBy(ref imageref.Ref) bool {
	return g.prefix != "" && strings.HasPrefix(ref.String(), g.prefix)
}

// Chart describes a chart, or one of its enabled subcharts.
type Chart struct {
	Name, AppVersion string
	Annotations      map[string]string
}

// imageAnnotations are where charts list their images, each as a YAML list of {name, image}.
var imageAnnotations = []string{"artifacthub.io/images", "helm.sh/images", "images"}

// Search returns the images that the objects and charts name outside pod specs,
// and those that known operators among them start. Each is listed once, by
// name. The gaps say what is known to be missing. Neither depends on the
// order of the arguments, and no Secret is read.
func Search(all []objects.Object, charts []Chart) ([]Guess, []Gap) {
	s := &scanner{}
	for _, o := range all {
		s.object(o)
	}
	for _, c := range charts {
		for _, key := range imageAnnotations {
			at := place{source: "chart " + c.Name, path: "annotation " + key, rank: inChart}
			s.text(at, key, c.Annotations[key])
		}
	}
	s.operators(all, charts)
	return s.result()
}

// rank orders the places of one image, so that the most telling is reported.
type rank int

const (
	inObject rank = iota
	inSchema
	inChart
	inTable
)

// candidate is a reference with the place where it stands.
type candidate struct {
	ref imageref.Ref
	at  place
	// labelled says that a field's name calls it an image. Otherwise only its shape suggests one.
	labelled bool
}

type scanner struct {
	pods       []imageref.Ref // what pod specs name
	candidates []candidate
	gaps       []Gap
}

// warnf notes a gap that an image whose name starts with prefix would fill.
func (s *scanner) warnf(prefix, format string, args ...any) {
	s.gaps = append(s.gaps, Gap{Warning: fmt.Sprintf(format, args...), prefix: prefix})
}

func (s *scanner) result() (guesses []Guess, _ []Gap) {
	listed := map[string]bool{}
	registries := map[string]bool{}
	for _, ref := range s.pods {
		listed[ref.Name()] = true
		registries[host(ref)] = true
	}
	for _, c := range s.candidates {
		registries[host(c.ref)] = registries[host(c.ref)] || c.labelled
	}
	slices.SortFunc(s.candidates, func(a, b candidate) int {
		return cmp.Or(
			strings.Compare(a.ref.Name(), b.ref.Name()),
			cmp.Compare(b.ref.Digest, a.ref.Digest), // A digest says more than its tag alone.
			cmp.Compare(a.at.rank, b.at.rank),
			strings.Compare(a.at.String(), b.at.String()))
	})
	for _, c := range s.candidates {
		if listed[c.ref.Name()] {
			continue
		}
		listed[c.ref.Name()] = true
		switch {
		case registries[host(c.ref)] || c.ref.Digest != "" || isRegistry(host(c.ref)):
			guesses = append(guesses, Guess{Ref: c.ref, Where: c.at.String()})
		case isVersion(c.ref.Tag): // A guess would send a request to a host that may be anything.
			s.warnf(c.ref.Name(), "%s (%s) may be an image, but %s is not known as a registry; "+
				"if it is one, list the image under images", c.ref, c.at, host(c.ref))
		}
	}
	slices.SortFunc(s.gaps, func(a, b Gap) int { return strings.Compare(a.Warning, b.Warning) })
	return guesses, slices.Compact(s.gaps)
}
