package health

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/virtualip"
)

// virtualIPTests is empty but on a control plane of a cluster that has one. Other nodes need not be able to reach it.
func virtualIPTests(s *session.Session) []step.Wait {
	if virtualip.Of(s) == "" {
		return nil
	}
	verify := func(ctx context.Context) error { return virtualip.Verify(ctx, s) }
	return []step.Wait{{For: "virtual IP", Probe: verify}}
}

// virtualIPProblems is the same for `status`. Nobody holds the address while the cluster is away.
func virtualIPProblems(ctx context.Context, s *session.Session, away bool) (problems []step.Change) {
	if away || !s.State.Installed {
		return nil
	}
	for _, test := range virtualIPTests(s) {
		for _, problem := range step.Unless(test.Probe)(ctx) {
			problem.Step = test.For
			problems = append(problems, problem)
		}
	}
	return problems
}
