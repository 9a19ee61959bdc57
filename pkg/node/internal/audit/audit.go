// Package audit judges a running node by the CIS Kubernetes Benchmark. It changes nothing.
//
// The kit says only which programs the node should run. Every verdict comes from those
// programs' processes and from the disk. The controls are data, in one file for each section.
package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Benchmark is the edition whose numbers the controls have.
const Benchmark = "CIS Kubernetes Benchmark 1.12"

// UseTheProfile is the advice where the cluster has no profile.
const UseTheProfile = "add `profile: cis` to cluster.yaml, " + applyTheKit

const applyTheKit = "rerun `nodeinstall site create`, and run `nodeinstall up BUNDLE --kit KITS` on each node"

// Verdict is the outcome of a control.
type Verdict string

// The verdicts. A manual control's is always Manual.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Unknown Verdict = "unknown"
	Manual  Verdict = "manual"
)

// Node is the host to judge.
type Node struct {
	cluster.Node
	Host host.Host
	// SeparateEvents is true if its second etcd should run. One that runs regardless is judged too.
	SeparateEvents bool
	// Hardened is true with the profile. It chooses the advice, and never a verdict.
	Hardened bool
	// AskKubelet returns the kubelet's /configz. It is nil where the node's credentials do not reach that.
	AskKubelet func(context.Context) ([]byte, error)
}

// Result is one control on one node.
type Result struct {
	ID, Title string
	Verdict   Verdict
	Evidence  []string
	// Next says what to do about a failure or an unknown, or how to review a manual control.
	Next []string
}

// Run judges the controls that apply to a node, in the benchmark's order.
func Run(ctx context.Context, n Node) (results []Result) {
	seen := observe(ctx, n)
	for _, c := range controls() {
		if n.Has(c.roles...) {
			results = append(results, c.judge(seen))
		}
	}
	return results
}

func controls() []control {
	return slices.Concat(section1(), section2(), section3(), section4(), section5())
}

// control is one numbered recommendation.
type control struct {
	id, title string
	roles     []cluster.Role
	// manual is true if the benchmark leaves the verdict to a person. Its check, if any, only gives evidence.
	manual bool
	// byProfile is true if a node meets it only with the profile.
	byProfile bool
	check     check
	// review is a command that shows what a person must judge.
	review string
}

// The roles that controls apply to.
var (
	controlPlanes = []cluster.Role{cluster.ControlPlane}
	etcdMembers   = []cluster.Role{cluster.Etcd}
	servers       = []cluster.Role{cluster.ControlPlane, cluster.Etcd}
	kubeletNodes  = []cluster.Role{cluster.ControlPlane, cluster.Worker}
)

// on makes controls apply to the nodes that have any of the roles.
func on(roles []cluster.Role, list []control) []control {
	for i := range list {
		list[i].roles = roles
	}
	return list
}

// check looks at one aspect of a node.
type check func(*observation) []finding

func all(checks ...check) check {
	return func(o *observation) (findings []finding) {
		for _, c := range checks {
			findings = append(findings, c(o)...)
		}
		return findings
	}
}

// finding is one fact, and what it means for its control.
type finding struct {
	verdict        Verdict
	evidence, next string
}

func passed(evidence string) finding { return finding{verdict: Pass, evidence: evidence} }

func unknown(err error) finding {
	why := step.ChangeOf(err)
	return finding{Unknown, why.What, cmp.Or(why.Next, "run `nodeinstall status`, and do what it says")}
}

func (c control) judge(o *observation) Result {
	var findings []finding
	if c.check != nil {
		findings = c.check(o)
	}
	r := Result{ID: c.id, Title: c.title, Verdict: worst(findings)}
	for _, f := range findings {
		r.Evidence = appendNew(r.Evidence, f.evidence)
		r.Next = appendNew(r.Next, f.next)
	}
	switch {
	case c.manual:
		r.Verdict = Manual
		r.Next = nil
		if c.review != "" {
			r.Next = []string{"review the output of `" + c.review + "`"}
		}
	case r.Verdict == Fail && c.byProfile && !o.Hardened: // `repair` would undo a fix by hand.
		r.Next = []string{UseTheProfile}
	}
	return r
}

// worst never passes a control for lack of evidence.
func worst(findings []finding) Verdict {
	for _, verdict := range []Verdict{Fail, Unknown, Pass} {
		if slices.ContainsFunc(findings, func(f finding) bool { return f.verdict == verdict }) {
			return verdict
		}
	}
	return Unknown
}

func appendNew(list []string, text string) []string {
	if text == "" || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

// items splits a list that has commas between its items.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '"' })
}
