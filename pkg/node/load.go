package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
)

// Load adds an application-only bundle to this node, in place of any that has
// its name: its files, its images and, on a control plane, its add-ons.
func Load(ctx context.Context, source string, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := m.openSource(ctx, source); err != nil {
			return err
		}
		c := m.source.Contents
		switch {
		case c.Kubernetes != "":
			return fmt.Errorf("bundle %s holds Kubernetes %s; give it to `nodeinstall up` or `nodeinstall upgrade`", c.Name, c.Kubernetes)
		case !slices.Contains(c.Platforms, platform):
			return fmt.Errorf("bundle %s is for %s, and this host is %s", c.Name, strings.Join(c.Platforms, " and "), platform)
		case !m.state.Installed && len(c.Images)+len(c.Addons) > 0:
			return fmt.Errorf("bundle %s has images or add-ons, and this host is not a node yet; run `nodeinstall up` first", c.Name)
		}
		if m.state.Apps == nil {
			m.state.Apps = map[string]digest.Digest{}
		}
		m.state.Apps[c.Name] = m.source.Digest()
		if err := errors.Join(m.loadBundles(ctx), m.checkSupply(), m.checkApps()); err != nil {
			return err
		}
		steps := []step.Step{m.stageStep(), m.saveStep("verify"), m.filesStep("programs", "install programs", "programs", m.programs())}
		if m.state.Installed && m.node.Kubernetes() {
			steps = slices.Concat(steps, []step.Step{m.importStep("import images", func(string) bool { return true })}, m.addonSteps(m.source.Digest()))
		}
		if err := m.run.Run(ctx, steps...); err != nil || opts.DryRun {
			return err
		}
		return m.tidy(ctx)
	})
}

// checkApps refuses an application whose file, image tag or add-on another bundle on the node has otherwise.
func (m *machine) checkApps() error {
	type claim struct{ bundle, content string }
	claims := map[string]claim{}
	var errs []error
	for _, root := range m.inUse() {
		c := m.share(root)
		stake := func(what, content string) {
			if other, taken := claims[what]; taken && slices.Contains(m.apps(), root) && (content == "" || other.content != content) {
				errs = append(errs, fmt.Errorf("bundles %s and %s both have %s; take it out of one", other.bundle, c.Name, what))
			}
			claims[what] = claim{c.Name, content}
		}
		for _, f := range c.Files {
			for _, e := range f.Entries {
				stake(e.Path, "")
			}
			for _, link := range f.Links() {
				stake(link, "")
			}
		}
		for _, i := range c.Images {
			stake("an image "+i.Name(), i.Root.Digest.String())
		}
		for _, a := range c.Addons {
			stake("an add-on "+a.Name, "")
		}
	}
	return errors.Join(errs...)
}
