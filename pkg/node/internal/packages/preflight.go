package packages

import (
	"context"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Examine tells preflight of the packages of the session's source.
func Examine(ctx context.Context, s *session.Session, needs *preflight.Needs, facts *preflight.Facts) {
	source := s.Bundles.Source
	if source == nil {
		return
	}
	needs.PackageSystems = source.Contents.For(bundles.Platform, s.Bundles.Roles...).Systems()
	facts.OS = s.Bundles.OS
	w, err := findWork(ctx, s, source.Digest())
	pending := err == nil && len(w.wanted()) > 0
	if pending && s.Host.Kernel.Root() {
		err = w.withRepository(ctx, func(r repository) error { return w.manager.try(ctx, r) })
	}
	if err != nil {
		facts.PackageConflict = err.Error()
		return
	}
	facts.PendingPackages = pending
}

// Require runs preflight's check of packages alone, for an application's bundle.
func Require(ctx context.Context, s *session.Session) ([]preflight.Finding, error) {
	var needs preflight.Needs
	var facts preflight.Facts
	Examine(ctx, s, &needs, &facts)
	findings := slices.DeleteFunc(preflight.Judge(needs, facts, s.Waived()), func(f preflight.Finding) bool {
		return f.Check != preflight.PackagesCheck
	})
	for _, f := range findings {
		s.Out.Linef("%s", f)
	}
	return findings, preflight.Verdict(findings)
}

// SourceSteps install the packages of the session's source, unless a finding about them was waived.
func SourceSteps(s *session.Session, findings []preflight.Finding) []step.Step {
	if s.Bundles.Source == nil {
		return nil
	}
	root := s.Bundles.Source.Digest()
	waived := slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Check == preflight.PackagesCheck })
	s.State.LeaveOutPackages(s.Bundles.Release(root), waived)
	if waived {
		return nil
	}
	return steps(s, root)
}

// RepairSteps put back the packages of the node's bundles, but for those that a waiver left out.
func RepairSteps(s *session.Session) []step.Step {
	repairs := steps(s, slices.DeleteFunc(s.State.InUse(), s.GoesWithoutPackages)...)
	for i := range repairs {
		repairs[i].Optional = true
	}
	return repairs
}
