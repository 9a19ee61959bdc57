// Package flagcheck asks a bundle's own programs whether they accept the user's flags.
package flagcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/entry"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// Check refuses the flags that some components' programs, as the parts have them, do not accept.
func Check(ctx context.Context, s *session.Session, parts state.Parts, components ...component.Component) error {
	var errs []error
	for _, c := range components {
		if len(c.Flags.Args) > 0 {
			errs = append(errs, check(ctx, s, rootOf(parts, c), c))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return step.Advise(err, rollout.CorrectTheKit)
	}
	return nil
}

func rootOf(parts state.Parts, c component.Component) digest.Digest {
	switch c.Stage {
	case component.Store:
		return parts.Etcd
	case component.ControlPlane:
		return parts.ControlPlane
	case component.InCluster, component.Daemon, component.NodeAgent:
	}
	return parts.Node
}

func check(ctx context.Context, s *session.Session, root digest.Digest, c component.Component) error {
	run, done, err := runner(ctx, s, root, c)
	if err != nil {
		return err
	}
	defer done()
	refusal := run(append(config.Flags(c.Flags.Args), c.Flags.Exit))
	if refusal == nil {
		return nil
	}
	// If it fails without the flags too, they are not the cause. The rollout still guards the restart.
	if err := run([]string{c.Flags.Exit}); err != nil {
		s.Out.Linef("note: %s.extraArgs could not be checked, as %s cannot run here yet", c.Flags.Section, c.Name)
		return ctx.Err()
	}
	return fmt.Errorf("%s.extraArgs: the %s of bundle %s refuses them: %s",
		c.Flags.Section, c.Name, s.Bundles.Contents(root).Name, complaint(refusal))
}

// runner returns what runs a component's program with some flags.
func runner(
	ctx context.Context, s *session.Session, root digest.Digest, c component.Component,
) (run func(flags []string) error, done func(), err error) {
	if c.Flags.InImage {
		image := config.Images(s.Bundles.Contents(root))[c.Name]
		return func(flags []string) error {
			return s.Host.Runtime.RunOnce(ctx, image, append([]string{c.Name}, flags...))
		}, func() {}, nil
	}
	stored, _ := s.Bundles.Program(root, c.Program)
	program := config.Bin + c.Program
	done = func() {}
	if sum, _ := disk.Sum(ctx, s.Host.Files, program); sum != stored.Content.Digest {
		// Beside the others, as /tmp and /var may not allow programs to run.
		dir := config.Bin + ".kubeferry-check"
		program = path.Join(dir, c.Program)
		done = func() { _ = s.Host.Files.RemoveAll(dir) }
		if err := extract(ctx, s, root, stored, program); err != nil {
			done()
			return nil, nil, err
		}
	}
	return func(flags []string) error {
		_, err := s.Host.Run(ctx, append([]string{program}, flags...)...)
		return err
	}, done, nil
}

func extract(ctx context.Context, s *session.Session, root digest.Digest, stored archive.Entry, file string) error {
	from := s.Bundles.Get(root)
	if source := s.Bundles.Source; source != nil && source.Carries(stored.Stored) {
		from = source
	}
	content, err := entry.Open(ctx, from, stored)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := s.Host.Files.MkdirAll(path.Dir(file), 0o700); err != nil {
		return err
	}
	return s.Host.Files.Fill(file, 0o700, func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, content)
		return err
	})
}

var aboutAFlag = regexp.MustCompile(
	`(?m)unknown flag: [^\s"]+|(flag provided but not defined|invalid (argument|value|boolean)).*$`)

// complaint finds the one line that matters in a program's pages of usage.
func complaint(err error) string {
	failed, is := errors.AsType[*command.Error](err)
	if !is {
		return err.Error()
	}
	return cmp.Or(aboutAFlag.FindString(failed.Stderr), ui.Tail(failed.Stderr, 3), failed.Cause.Error())
}
