package addon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/discover"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/addon/patch"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/imageref"
)

// Site is what one site sets in an add-on.
type Site struct {
	Values     values.Values       `json:"values,omitempty"`
	Patches    []patch.ObjectPatch `json:"patches,omitempty"`
	SkipImages []string            `json:"skipImages,omitempty"`
}

// IsZero reports whether the site leaves the add-on as its bundle has it.
func (site Site) IsZero() bool { return len(site.Values)+len(site.Patches) == 0 }

// Hide takes the site's values out of a text from a chart, from Helm or from the cluster.
func (site Site) Hide(text string) string {
	all := []any{site.Values}
	for _, p := range site.Patches {
		all = append(all, p.Merge)
		for _, operation := range p.JSON {
			all = append(all, operation.Value)
		}
	}
	return values.Hider(all...).Replace(text)
}

func (site Site) hideError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(site.Hide(err.Error()))
}

// Bundled are the names by which nodes know their bundles' images: with tags, and with digests.
type Bundled []string

func (b Bundled) has(ref imageref.Ref) bool {
	if ref.Digest != "" {
		ref.Tag = "" // containerd passes over it.
	}
	return slices.Contains(b, ref.Name())
}

// ForSite returns the add-on's objects for a site. It refuses settings that need an image that is not bundled.
func (s Stored) ForSite(ctx context.Context, c Cluster, site Site, bundled Bundled) (Parts, charts.Rendering, error) {
	if s.Helm == nil {
		parts, err := s.patchedObjects(site, bundled)
		return parts, charts.Rendering{}, err
	}
	rendering, err := s.Render(ctx, c, reencode(site.Values))
	if err != nil {
		return Parts{}, rendering, site.hideError(err)
	}
	parts, err := s.Finish(rendering, site, bundled)
	if err != nil || site.IsZero() {
		return parts, rendering, err
	}
	// A guess cannot be confirmed here, so only those count that the site's settings bring.
	plain, err := s.Render(ctx, c)
	if err != nil {
		return parts, rendering, err
	}
	usual, _ := s.Assemble(plain) // Its patches may fit only with the site's values.
	faults := site.hideError(newFaults(usual.All(), parts.All()))
	return parts, rendering, errors.Join(faults, s.checkGuesses(usual.All(), parts.All(), site, bundled))
}

// newFaults names the unknown and mistyped fields that a site's values bring.
func newFaults(usual, adapted []objects.Object) error {
	var known []string
	for _, o := range usual {
		known = append(known, objects.Faults(o)...)
	}
	var errs []error
	for _, o := range adapted {
		for _, fault := range objects.Faults(o) {
			if !slices.Contains(known, fault) {
				errs = append(errs, fmt.Errorf("the API server would refuse %s: %s", objects.Name(o), fault))
			}
		}
	}
	return errors.Join(errs...)
}

// Finish makes a chart's rendering into the objects that are applied.
func (s Stored) Finish(rendering charts.Rendering, site Site, bundled Bundled) (Parts, error) {
	parts, err := s.Assemble(rendering)
	if err != nil {
		return parts, site.hideError(err)
	}
	return parts, s.adapt(parts, site, bundled, Skips(slices.Concat(s.Helm.SkipImages, site.SkipImages)))
}

func (s Stored) patchedObjects(site Site, bundled Bundled) (Parts, error) {
	if len(site.Values) > 0 {
		return Parts{}, errors.New("it was rendered when its bundle was built, so it takes patches and no values; " +
			"for values, give its chart as `helm:` in bundle.yaml")
	}
	if site.IsZero() {
		return Parts{After: s.Objects}, nil
	}
	var settled []imageref.Ref // The desk has bundled or skipped these.
	_, _, _ = objects.Offline(s.Objects, func(ref imageref.Ref) bool {
		settled = append(settled, ref)
		return true
	})
	parts := Parts{After: clone(s.Objects)}
	skipped := Skips(site.SkipImages)
	skip := func(ref imageref.Ref) bool { return skipped(ref) || slices.Contains(settled, ref) && !bundled.has(ref) }
	if err := s.adapt(parts, site, bundled, skip); err != nil {
		return parts, err
	}
	return parts, s.checkGuesses(s.Objects, parts.After, site, bundled)
}

// adapt applies the site's patches, and sets the pull policies.
func (s Stored) adapt(parts Parts, site Site, bundled Bundled, skip func(imageref.Ref) bool) error {
	if err := Patch(parts.All(), s.Namespace, "site patch", site.Patches); err != nil {
		return site.hideError(err)
	}
	var lacking []error
	for _, o := range parts.All() {
		images, _, err := objects.Offline([]objects.Object{o}, skip)
		lacking = append(lacking, site.hideError(err))
		for _, ref := range images {
			if !bundled.has(ref) {
				lacking = append(lacking, fmt.Errorf("the bundle lacks image %s, for %s", ref, site.Hide(objects.Name(o))))
			}
		}
	}
	return s.adviseOnImages(errors.Join(lacking...))
}

func (s Stored) checkGuesses(usual, adapted []objects.Object, site Site, bundled Bundled) error {
	known, _ := discover.Search(usual, nil)
	guesses, _ := discover.Search(adapted, nil)
	skipped := site.SkipImages
	if s.Helm != nil {
		skipped = slices.Concat(skipped, s.Helm.SkipImages)
	}
	var lacking []error
	for _, guess := range guesses {
		isKnown := slices.ContainsFunc(known, func(other discover.Guess) bool { return other.Ref == guess.Ref })
		if !isKnown && !bundled.has(guess.Ref) && !Skips(skipped)(guess.Ref) {
			lacking = append(lacking, fmt.Errorf("the bundle lacks image %s, found in %s", guess.Ref, site.Hide(guess.Where)))
		}
	}
	return s.adviseOnImages(errors.Join(lacking...))
}

func (s Stored) adviseOnImages(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nlist each under images in bundle.yaml and build again, or, if the nodes get it from "+
		"elsewhere, under addons.%s.skipImages in cluster.yaml", err, s.Name)
}
