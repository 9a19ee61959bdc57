package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/discover"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/imageref"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// notInRegistry goes into the lock, so it names no mirror and quotes no server.
const notInRegistry = "its registry does not have it, or refuses to show it"

// search is what an add-on seems to need beyond the images of its pod specs.
type search struct {
	// discovers says whether the guesses are bundled, or only a warning.
	discovers bool
	guesses   []discover.Guess
	gaps      []discover.Gap
}

// search looks through the draft, and warns of the entries of skipImages that match nothing in it.
func (d *draft) search(a spec.Addon) search {
	var charts []discover.Chart
	for _, c := range d.charts {
		charts = append(charts, discover.Chart{Name: c.Name, AppVersion: c.AppVersion, Annotations: c.Annotations})
	}
	guesses, gaps := discover.Search(d.objects, charts)
	named := slices.Clone(d.skipped)
	for _, g := range guesses {
		named = append(named, g.Ref)
	}
	for _, entry := range a.SkipImages {
		if !slices.ContainsFunc(named, addon.Skips([]string{entry})) {
			d.warnings = append(d.warnings,
				fmt.Sprintf("skipImages has %s, which the add-on does not name; correct or remove it", entry))
		}
	}
	skips := addon.Skips(a.SkipImages)
	guesses = slices.DeleteFunc(guesses, func(g discover.Guess) bool { return skips(g.Ref) })
	return search{discovers: a.Discovers(), guesses: guesses, gaps: gaps}
}

// verdict is the answer to a guess: a pin, or the reason why there is none.
type verdict struct {
	pin     digest.Digest
	missing string
}

// confirmGuesses records each add-on's guesses in its pin, and adds those that
// are images to w. It returns their digests by name.
func (p *project) confirmGuesses(
	ctx context.Context, w *wanted, kept *lock.Lock, check bool,
) (map[string]digest.Digest, error) {
	var asked []discover.Guess
	position := map[imageref.Ref]int{}
	for _, a := range w.addons {
		for _, g := range w.lacking(a) {
			if _, twice := position[g.Ref]; a.discovers && !twice {
				position[g.Ref] = len(asked)
				asked = append(asked, g)
			}
		}
	}
	verdicts := make([]verdict, len(asked))
	err := parallel.Each(ctx, fetch.Parallel, asked, func(i int, g discover.Guess) (err error) {
		verdicts[i], err = p.confirm(ctx, g.Ref, kept, check)
		if err != nil {
			return fmt.Errorf("%w\nit was found in %s; if the site does not need it, list it under the add-on's skipImages",
				err, g.Where)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	pins := map[string]digest.Digest{}
	for i, a := range w.addons {
		if !a.discovers {
			continue
		}
		for _, g := range w.lacking(a) {
			v := verdicts[position[g.Ref]]
			found := lock.Found{Image: g.Ref.String(), Where: g.Where, Missing: v.missing}
			w.addons[i].pin.Found = append(w.addons[i].pin.Found, found)
			if v.missing == "" {
				pins[g.Ref.Name()] = v.pin
				p.ui.Linef("add-on %s: found %s in %s", a.Name, g.Ref, g.Where)
			}
		}
	}
	return pins, w.addFound()
}

// confirm asks a guess's registry, unless kept has the answer. Only a clear
// "no" is a verdict: an outage is an error, so that it cannot shrink the lock.
func (p *project) confirm(ctx context.Context, ref imageref.Ref, kept *lock.Lock, check bool) (verdict, error) {
	// An answer holds for one spec, since another may have other platforms.
	if before, ok := foundIn(kept, ref); ok && kept.Spec == p.spec.Digest() {
		if before.Missing != "" {
			return verdict{missing: before.Missing}, nil
		}
		if pin := kept.Image(ref.Name()); pin != "" {
			return verdict{pin: pin}, nil
		}
	}
	image := wantedImage{Ref: ref}
	image.Digest = cmp.Or(ref.Digest, kept.Image(ref.Name()))
	pin, err := p.pinImage(ctx, image, "", check)
	if unfit, ok := errors.AsType[unfitError](err); ok {
		return verdict{missing: unfit.Error()}, nil
	}
	// If the lock has the image, it did exist, and a refusal is more likely an expired login.
	if fetch.IsAbsent(err) && p.lock.Image(ref.Name()) == "" {
		return verdict{missing: notInRegistry}, nil
	}
	return verdict{pin: pin}, err
}

func foundIn(l *lock.Lock, ref imageref.Ref) (lock.Found, bool) {
	for _, a := range l.Addons {
		if i := slices.IndexFunc(a.Found, func(f lock.Found) bool { return f.Image == ref.String() }); i >= 0 {
			return a.Found[i], true
		}
	}
	return lock.Found{}, false
}

// lacking returns an add-on's guesses that are not among the wanted images.
func (w *wanted) lacking(a rendered) []discover.Guess {
	return slices.DeleteFunc(slices.Clone(a.guesses), func(g discover.Guess) bool {
		return slices.ContainsFunc(w.images, func(image wantedImage) bool {
			return image.Name() == g.Ref.Name() && (g.Ref.Digest == "" || g.Ref.Digest == image.Digest)
		})
	})
}

// addFound adds the images that the add-ons' pins record as confirmed. A build
// goes by that record, so a later release that finds more still builds the same lock.
func (w *wanted) addFound() error {
	for _, a := range w.addons {
		for _, found := range a.pin.Found {
			if found.Missing != "" {
				continue
			}
			if err := w.addImage(found.Image, "", podRoles()); err != nil {
				return fmt.Errorf("add-on %s, %s: %w", a.Name, found.Where, err)
			}
		}
	}
	return nil
}

// warnOfLackingImages names all that the add-ons seem to need and w does not have.
func (p *project) warnOfLackingImages(w *wanted) {
	for _, a := range w.addons {
		for _, warning := range w.lacks(a) {
			p.ui.Linef("warning: add-on %s: %s", a.Name, warning)
		}
	}
}

func (w *wanted) lacks(a rendered) (warnings []string) {
	var unasked []string
	for _, g := range w.lacking(a) {
		i := slices.IndexFunc(a.pin.Found, func(f lock.Found) bool { return f.Image == g.Ref.String() })
		if i < 0 {
			unasked = append(unasked, fmt.Sprintf("\n  %s, in %s", g.Ref, g.Where))
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s, found in %s, is not bundled: %s; "+
			"run `bundle lock --update` to ask again, or list it under skipImages", g.Ref, g.Where, a.pin.Found[i].Missing))
	}
	if len(unasked) > 0 {
		advice := "give the add-on `discoverImages: true`, or list each under images or skipImages"
		if a.discovers {
			advice = "run `bundle lock`"
		}
		warnings = append(warnings, "it seems to need images that are not bundled; "+advice+":"+strings.Join(unasked, ""))
	}
	for _, gap := range a.gaps {
		if !slices.ContainsFunc(w.images, func(image wantedImage) bool { return gap.FilledBy(image.Ref) }) {
			warnings = append(warnings, gap.Warning)
		}
	}
	return warnings
}
