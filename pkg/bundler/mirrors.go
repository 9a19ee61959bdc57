package bundler

import (
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// warnOfUnmatchedMirrors goes by what a lock and the spec name, and not by the
// requests that were made, so that the cache makes no difference. More are other sources of the command.
func (p *project) warnOfUnmatchedMirrors(l *lock.Lock, more ...string) {
	w, err := expand(p.spec, l.Versions, nil)
	if err != nil {
		return // The command reports it.
	}
	sources := slices.Concat(more, p.packageSources(l))
	for _, f := range w.files {
		sources = append(sources, f.URL, f.ChecksumURL)
	}
	for _, a := range l.Addons {
		for _, d := range a.Downloads {
			sources = append(sources, d.Source, d.URL)
		}
	}
	// The rest are local paths, which would be taken for Docker Hub's short names.
	sources = slices.DeleteFunc(sources, func(source string) bool { return !spec.IsURL(source) })
	for _, image := range l.Images {
		sources = append(sources, "oci://"+image.Name)
	}
	for i, source := range sources {
		if name, ok := strings.CutPrefix(source, "oci://"); ok {
			if ref, err := imageref.Parse(name); err == nil {
				sources[i] = ref.Repository
			}
		}
	}
	for _, from := range p.client.UnmatchedMirrors(sources) {
		p.ui.Linef("warning: --mirror %s matches nothing that %s needs; check its spelling, or remove it", from, p.specPath)
	}
}

func (p *project) packageSources(l *lock.Lock) (sources []string) {
	for _, want := range p.spec.Packages {
		sources = append(sources, want.Files...)
		for _, platform := range p.spec.Platforms {
			for _, r := range p.packageRequest(want, platform).Repositories {
				sources = append(sources, r.URL)
			}
		}
	}
	for _, set := range l.Packages {
		for _, resolved := range set.Resolved {
			sources = append(sources, resolved.Source)
		}
	}
	return sources
}
