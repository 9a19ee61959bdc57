package health

import (
	"context"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// closedPorts finds the ufw rules that stop the node's traffic. They are the site's, so no step changes one.
func closedPorts(ctx context.Context, s *session.Session, n desired.Node) (changes []step.Change) {
	if slices.Contains(s.Waived(), preflight.FirewallCheck) {
		return nil
	}
	for _, finding := range preflight.UFW(hostprep.ClosingUFWRules(ctx, s.Host, n)) {
		changes = append(changes, step.Change{Step: "firewall", What: finding.Problem, Next: finding.Fix})
	}
	return changes
}

// stoppedPods finds the site's rules that stop the pods' traffic. An earlier rule
// may let it through in a way that we cannot read, so a pod's queries decide.
func stoppedPods(ctx context.Context, s *session.Session, n desired.Node) []step.Change {
	obstacles := hostprep.ForwardObstacles(ctx, s.Host, n)
	if len(obstacles) == 0 || !s.State.Installed || readiness.PodTraffic(s, n).Probe(ctx) == nil {
		return nil
	}
	return []step.Change{{
		Step: "firewall",
		What: "the pods' traffic is stopped by " + strings.Join(obstacles, ", "),
		Next: "put rules before it that accept packets from and to " + n.Cluster.Network.Pods,
	}}
}
