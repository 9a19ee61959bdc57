package bundles

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// SameCore refuses a bundle that takes an upgrade to move to.
func SameCore(have, want *archive.Contents) error {
	const advice = "run `nodeinstall upgrade` with it on every node, or `nodeinstall reset` to start again"
	if have.Kubernetes != want.Kubernetes {
		return step.Advise(
			fmt.Errorf("this node runs Kubernetes %s, and the bundle has %s", have.Kubernetes, want.Kubernetes), advice)
	}
	if !slices.Equal(have.Extras, want.Extras) {
		return step.Advise(fmt.Errorf("this node has the extras %v, and the bundle has %v", have.Extras, want.Extras), advice)
	}
	had, wanted := corePins(have), corePins(want)
	for _, name := range slices.Sorted(maps.Keys(had)) {
		if wanted[name] != had[name] {
			return step.Advise(
				fmt.Errorf("the bundle has another %s than this node, and that must change one node at a time", name), advice)
		}
	}
	return nil
}

func corePins(c *archive.Contents) map[string]string {
	pins := map[string]string{}
	for _, f := range c.Files {
		if (f.Core || len(f.Provides) > 0) && f.Platform == Platform && f.Name != catalog.Installer {
			pins[f.Name] = f.SHA256
		}
	}
	for _, i := range c.Images {
		if i.Component != "" {
			pins[i.Component] = i.Root.Digest.String()
		}
	}
	return pins
}

// claim is a file, an image's tag or an add-on. Two bundles may make the same claim only with the same content.
type claim struct{ what, content string }

func claimsOf(c *archive.Contents) []claim {
	var claims []claim
	for _, f := range c.Files {
		for _, e := range f.Entries {
			claimed := claim{what: e.Path}
			if f.Name == catalog.HelmFile { // Every bundle with a Helm add-on brings it.
				claimed.content = e.Content.Digest.String()
			}
			claims = append(claims, claimed)
		}
		for _, link := range f.Links() {
			claims = append(claims, claim{what: link})
		}
	}
	for _, i := range c.Images {
		claims = append(claims, claim{"an image " + i.Name(), i.Root.Digest.String()})
	}
	for _, a := range c.Addons {
		claims = append(claims, claim{what: "an add-on " + a.Name})
	}
	return claims
}

// CheckApps refuses an application whose file, image tag or add-on another bundle on the node has otherwise.
func (s *Set) CheckApps(st *state.State) error {
	type owner struct{ bundle, content string }
	owners := map[string]owner{}
	var errs []error
	for _, root := range st.InUse() {
		share := s.usable(root)
		for _, c := range claimsOf(share) {
			other, taken := owners[c.what]
			if taken && slices.Contains(st.AppRoots(), root) && (c.content == "" || other.content != c.content) {
				errs = append(errs,
					fmt.Errorf("bundles %s and %s both have %s; take it out of one", other.bundle, share.Name, c.what))
			}
			owners[c.what] = owner{share.Name, c.content}
		}
	}
	return errors.Join(errs...)
}

// RefuseUpgrading is the refusal of `up` by a node that has an unfinished upgrade.
func RefuseUpgrading(st *state.State) error {
	if st.Target == "" {
		return nil
	}
	return step.Advise(errors.New("this node is in the middle of an upgrade"),
		"run `nodeinstall upgrade BUNDLE` on every node to finish it, with --kit to change settings, "+
			"or `nodeinstall upgrade --abort` to give it up")
}

// Adopt makes the source the node's bundle, if that takes no upgrade.
func (s *Set) Adopt(ctx context.Context, st *state.State) error {
	root := s.Source.Digest()
	switch {
	case st.Target != "":
		return RefuseUpgrading(st)
	case st.Node == "" && st.Installed:
		if err := s.checkSourceIsInstalled(ctx); err != nil {
			return err
		}
	case st.Node != "" && s.Release(st.Node) == s.Release(root):
		return nil
	case st.Node != "":
		err := SameCore(s.Contents(st.Node), s.Source.Contents)
		if err != nil && !st.Installed { // Only an installed node can be upgraded.
			return step.Advise(errors.New(step.ChangeOf(err).What),
				"its install never finished, so run `nodeinstall reset` here, then `nodeinstall up` with this bundle")
		}
		if err != nil {
			return err
		}
	}
	st.Adopt(root)
	return s.CheckApps(st)
}
