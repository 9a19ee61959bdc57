package site

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// CheckAddons renders the bundles' add-ons with a cluster's values and patches, and lists what a node would refuse,
// such as an image that no bundle has. Its notes name settings that it could not check. It quotes no site value.
func CheckAddons(ctx context.Context, c *cluster.Cluster, bundles ...*archive.Bundle) (problems, notes []string) {
	var checker addonChecker
	for _, b := range bundles {
		checker.kubernetes = cmp.Or(b.Contents.Kubernetes, checker.kubernetes)
		for _, image := range b.Contents.Images {
			checker.bundled = append(checker.bundled, image.Name(), image.NameByDigest())
		}
	}
	unchecked := maps.Clone(c.Addons)
	for _, b := range bundles {
		for _, a := range b.Contents.Addons {
			if !b.Carries(a.Objects) { // A delta leaves it to its base.
				continue
			}
			delete(unchecked, a.Name)
			if err := checker.check(ctx, b, a, c.Addons[a.Name]); err != nil {
				problems = append(problems, fmt.Sprintf("add-on %s: %v", a.Name, err))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unchecked)) {
		notes = append(notes, fmt.Sprintf(
			"addons.%s was not checked, as these bundles have no such add-on; correct its name, or give its bundle too", name))
	}
	return problems, notes
}

type addonChecker struct {
	// kubernetes is empty if no bundle has it.
	kubernetes string
	bundled    addon.Bundled
	// apis are those that the add-ons so far define.
	apis []string
}

func (c *addonChecker) check(ctx context.Context, b *archive.Bundle, a archive.Addon, settings cluster.Addon) error {
	r, err := b.Open(ctx, a.Objects)
	if err != nil {
		return err
	}
	data, err := fetch.ReadAll(r, a.Objects.Size)
	if err != nil {
		return err
	}
	stored, err := addon.Decode(a.Name, a.Namespace, a.Helm, data)
	if err != nil {
		return err
	}
	target := addon.Cluster{APIVersions: c.apis}
	if stored.Helm != nil {
		target.KubeVersion = cmp.Or(c.kubernetes, stored.Helm.KubeVersion, catalog.Default())
	}
	site := addon.Site{Values: settings.Values, Patches: settings.Patches, SkipImages: settings.SkipImages}
	parts, _, err := stored.ForSite(ctx, target, site, c.bundled)
	c.apis = append(c.apis, charts.Defined(parts.All())...)
	if err != nil {
		return err
	}
	if err := parts.Certain(a.Namespace, c.kubernetes); err != nil {
		return fmt.Errorf("%s", site.Hide(err.Error()))
	}
	return nil
}
