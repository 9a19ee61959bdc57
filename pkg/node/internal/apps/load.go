package apps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/packages"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// Load adds the session's source, an application-only bundle, to the node. The
// node records it only once it has come up, so one that fails burdens no later operation.
func Load(ctx context.Context, s *session.Session, opts Options) error {
	if err := checkApplication(s); err != nil {
		return err
	}
	if err := checkValues(s, opts); err != nil {
		return err
	}
	root := s.Bundles.Source.Digest()
	before := s.State
	s.UseApplication(s.Bundles.Source.Contents.Name, root, opts.OnUse)
	if err := s.Bundles.CheckSupply(ctx); err != nil {
		return err
	}
	if err := s.Bundles.CheckApps(&s.State); err != nil {
		return err
	}
	findings, err := packages.Require(ctx, s)
	if err != nil {
		return err
	}
	steps := s.Bundles.StageSteps(s.Run, []digest.Digest{root}, true)
	steps = append(steps, packages.SourceSteps(s, findings)...)
	steps = append(steps, programsStep(s))
	if s.State.Installed && s.Node().Kubernetes() {
		steps = append(steps, pinningStep(s, before, root))
	}
	if opts.Part == Preparation {
		return s.Run.Run(ctx, steps...)
	}
	if s.State.Installed && s.Kit.Node.Has(cluster.ControlPlane) && opts.Part == Whole {
		steps = append(steps, bundle{Options: opts, s: s, root: root, mode: Require}.steps()...)
	}
	if err := s.Run.RunTitled(ctx, "load", append(steps, s.SaveStep("verify"))...); err != nil || s.Run.DryRun {
		return err
	}
	return Tidy(ctx, s)
}

func checkApplication(s *session.Session) error {
	switch c := s.Bundles.Source.Contents; {
	case c.Kubernetes != "":
		return fmt.Errorf("bundle %s holds Kubernetes %s; give it to `nodeinstall up` or `nodeinstall upgrade`",
			c.Name, c.Kubernetes)
	case !slices.Contains(c.Platforms, bundles.Platform):
		return fmt.Errorf("bundle %s is for %s, and this host is %s",
			c.Name, strings.Join(c.Platforms, " and "), bundles.Platform)
	case !s.State.Installed && len(c.Images)+len(c.Addons) > 0:
		return fmt.Errorf("bundle %s has images or add-ons, and this host is not a node yet; run `nodeinstall up` first",
			c.Name)
	}
	return nil
}

func checkValues(s *session.Session, opts Options) error {
	c := s.Bundles.Source.Contents
	var takers []string
	for _, a := range c.Addons {
		if a.Helm {
			takers = append(takers, a.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Values)) {
		if !slices.Contains(takers, name) {
			return fmt.Errorf("--values: bundle %s has no Helm add-on %s; it has %s",
				c.Name, name, cmp.Or(strings.Join(takers, ", "), "none"))
		}
	}
	if len(opts.Values) > 0 && !s.Kit.Node.Has(cluster.ControlPlane) {
		s.Out.Linef("note: only a control plane uses --values; this node keeps nothing of them")
	}
	return nil
}

// programsStep installs the applications' files, and removes those that an earlier version had.
func programsStep(s *session.Session) step.Step {
	onlyApps := state.State{Apps: s.State.Apps}
	files := s.Bundles.Programs(&onlyApps, nil)
	var dropped []string
	if len(Unreadable(s)) == 0 {
		dropped = s.Ledger.LeftOver(bundles.ProgramsGroup, s.Bundles.Programs(&s.State, nil))
	}
	return step.Step{
		Name:  "install programs",
		Phase: "programs",
		Check: func(ctx context.Context) []step.Change {
			changes := s.Ledger.Diff(ctx, files)
			for _, file := range dropped {
				changes = append(changes, step.Change{What: file + " is no longer needed"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			if err := s.Write(ctx, files...); err != nil {
				return err
			}
			return s.Ledger.Release(dropped)
		},
	}
}

// pinningStep imports a bundle's images. It records them first, with the state
// from before the load, so that they are unpinned again if the load fails.
func pinningStep(s *session.Session, before state.State, root digest.Digest) step.Step {
	importing := ImportStep(s, "import images", func(image bundles.Image) bool { return image.Bundle == root })
	apply := importing.Apply
	importing.Apply = func(ctx context.Context) error {
		loaded := s.State
		s.State = before
		s.State.Pinned = slices.Concat(before.Pinned, s.Bundles.ImageIDs([]digest.Digest{root}))
		err := s.Save()
		s.State = loaded
		if err != nil {
			return err
		}
		return apply(ctx)
	}
	return importing
}
