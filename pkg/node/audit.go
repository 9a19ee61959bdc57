package node

import (
	"context"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/audit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// ControlResult is the outcome of a Control.
type ControlResult string

// The results. An automated control has one of the first three.
const (
	ControlPassed  ControlResult = "pass"
	ControlFailed  ControlResult = "fail"
	ControlUnknown ControlResult = "unknown"
	ControlManual  ControlResult = "manual"
)

// Control is one recommendation of the benchmark, as it applies to a node.
type Control struct {
	// ID is its number in the benchmark, and Title is in kubeferry's own words.
	ID        string        `json:"id"`
	Title     string        `json:"title"`
	Automated bool          `json:"automated"`
	Result    ControlResult `json:"result"`
	Evidence  []string      `json:"evidence"`
	// Next says what to do about a failure or an unknown, or how to review a manual control.
	Next []string `json:"next,omitempty"`
}

// AuditReport is how a running node compares with the CIS Kubernetes Benchmark.
type AuditReport struct {
	Node      string         `json:"node"`
	Cluster   string         `json:"cluster"`
	Roles     []cluster.Role `json:"roles"`
	Benchmark string         `json:"benchmark"`
	// Profile is the cluster's, if it has one. No result depends on it.
	Profile  string    `json:"profile,omitempty"`
	Controls []Control `json:"controls"`
	// Next says what to do first, unless all is well.
	Next string `json:"next,omitempty"`
}

// With lists the numbers of the controls that have a result.
func (r *AuditReport) With(result ControlResult) (ids []string) {
	for _, c := range r.Controls {
		if c.Result == result {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// OK reports whether every automated control has passed.
func (r *AuditReport) OK() bool {
	return !slices.ContainsFunc(r.Controls, func(c Control) bool { return c.Automated && c.Result != ControlPassed })
}

// Audit judges this node's running programs and its files by the CIS Kubernetes Benchmark.
// It changes nothing, takes no lock, and works while the API is down.
func Audit(ctx context.Context) (*AuditReport, error) { return runAudit(ctx, host.Local()) }

func runAudit(ctx context.Context, h host.Host) (*AuditReport, error) {
	return withSession(ctx, h, Options{DryRun: true}, func(s *session.Session) (*AuditReport, error) {
		if err := s.Require(); err != nil {
			return nil, err
		}
		n := auditedNode(s)
		report := &AuditReport{
			Node:      n.Name,
			Cluster:   s.Kit.Cluster.Name,
			Roles:     n.Roles,
			Benchmark: audit.Benchmark,
			Profile:   s.Kit.Cluster.Profile,
		}
		for _, r := range audit.Run(ctx, n) {
			report.Controls = append(report.Controls, Control{
				ID:        r.ID,
				Title:     r.Title,
				Automated: r.Verdict != audit.Manual,
				Result:    ControlResult(r.Verdict),
				Evidence:  append([]string{}, r.Evidence...),
				Next:      r.Next,
			})
		}
		report.Next = afterAnAudit(report, n.Hardened)
		return report, context.Cause(ctx)
	})
}

func auditedNode(s *session.Session) audit.Node {
	n := audit.Node{
		Node:           s.Kit.Node,
		Host:           s.Host,
		SeparateEvents: s.Kit.Cluster.Etcd.SeparateEvents,
		Hardened:       s.Kit.Cluster.Profile == cluster.CIS,
	}
	if n.Has(cluster.ControlPlane) {
		n.AskKubelet = func(ctx context.Context) ([]byte, error) {
			api, err := s.Clients.API()
			if err != nil {
				return nil, err
			}
			return api.KubeletConfig(ctx, n.Name)
		}
	}
	return n
}

func afterAnAudit(r *AuditReport, hardened bool) string {
	switch {
	case r.OK():
		return ""
	case !hardened:
		return "this cluster has no profile; " + audit.UseTheProfile
	}
	return "run `nodeinstall repair`, which undoes changes by hand; for a control that stays, do what it says under next"
}
