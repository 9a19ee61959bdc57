// Package health finds out whether a node and its cluster work, and says what to do if not.
// Only Check changes the cluster, with probes that it removes again.
package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/extras"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// Condition is how a node stands.
type Condition struct {
	// Unfinished names an operation that was begun and not completed.
	Unfinished string
	// Unknown are the questions that could not be answered.
	Drift, Health, Unknown []step.Change
	// Notes are worth knowing, and are no fault.
	Notes []string
	// Next is empty if nothing is wrong.
	Next string
}

const (
	repair   = "run `nodeinstall repair` here"
	askAgain = "run the same command again; if that lasts, " + repair
)

// Inspect runs every check of the plan, and those that no step could mend. The session must be a dry run.
func Inspect(ctx context.Context, s *session.Session) (Condition, error) {
	c := Condition{Drift: []step.Change{}, Health: []step.Change{}, Unknown: []step.Change{}}
	if err := refresh(ctx, s); err != nil {
		removed := step.ChangeOf(err)
		removed.Step = "members"
		c.Health = append(c.Health, removed)
		c.Next = removed.Next
		return c, nil
	}
	var resume string
	c.Unfinished, resume = unfinished(&s.State)
	var asking sync.WaitGroup
	n := s.Node()
	asking.Go(func() { c.Notes = blockedPort(ctx, s, n) })
	peers, away := inspectPeers(ctx, s, n)
	s.NoQuorum = away && n.IsServer()
	defer func() { s.NoQuorum = false }()
	err := plan.Converge(ctx, s, plan.Options{Thorough: true})
	asking.Wait()
	if err != nil {
		return c, err
	}
	if len(peers) > 0 && !away { // The plan has been hashing, which on a slow disk can hold etcd up for seconds.
		peers, away = inspectPeers(ctx, s, n)
	}
	c.Notes = append(c.Notes, ownNotes(s)...)
	c.add(&c.Health, peers...)
	if !away {
		problems, notes := events.Inspect(ctx, s)
		c.add(&c.Health, problems...)
		c.Notes = append(c.Notes, notes...)
	}
	for _, change := range s.Run.Changes {
		if strings.HasPrefix(change.Step, step.WaitPrefix) {
			c.add(&c.Health, change)
		} else {
			c.add(&c.Drift, change)
		}
	}
	c.add(&c.Health, virtualIPProblems(ctx, s, away)...)
	c.add(&c.Health, expiredServingCertificate(s)...)
	c.add(&c.Health, stoppedPods(ctx, s, n)...)
	faults, notes := extras.Inspect(ctx, s, n)
	c.add(&c.Health, faults...)
	c.Notes = append(c.Notes, notes...)
	c.add(&c.Drift, closedPorts(ctx, s, n)...)
	c.add(&c.Drift, overrides(ctx, s, n)...)
	c.add(&c.Drift, lostApplications(s)...)
	c.add(&c.Drift, leftAhead(ctx, s)...)
	mendable := c.needsRepair() && (!away || !n.IsServer() && len(c.Drift) > 0)
	if s.State.Target != "" && !s.State.CanRollBack() && mendable {
		resume = repair + "\n" + resume // Between its tasks an upgrade mends nothing, and waits for what is down.
	}
	c.Next = c.advise(resume, away, n.IsServer())
	if strings.Contains(c.Next+"\n", "run `nodeinstall repair` on "+n.Name+"\n") {
		c.Next = strings.TrimSuffix(c.Next, "\n"+repair) // It is the same command.
	}
	if s.State.Member.Origin != nil && s.State.Installed && !away && !strings.HasPrefix(c.Next, repair) {
		// Until its rebuilt cluster is on record, the other nodes take that for a stranger.
		c.Next = repair + "\n" + strings.TrimSuffix(c.Next, "\n"+repair)
	}
	return c, nil
}

// refresh takes the cluster's members only where they change this node's files.
func refresh(ctx context.Context, s *session.Session) error {
	stored := s.State.Members
	err := record.Refresh(ctx, s)
	if !s.State.Following {
		s.State.Members = stored
	}
	return err
}

func (c *Condition) add(to *[]step.Change, changes ...step.Change) {
	for _, change := range changes {
		if change.Unknown {
			c.Unknown = append(c.Unknown, change)
		} else {
			*to = append(*to, change)
		}
	}
}

func unfinished(st *state.State) (what, next string) {
	switch {
	case !st.Installed:
		return "install", "run `nodeinstall up BUNDLE --kit KITS` here again"
	case st.Target != "" && st.Report.Aborted != "":
		return "upgrade", "run `nodeinstall upgrade --abort` here again"
	case st.Target != "":
		return "upgrade", "run `nodeinstall upgrade BUNDLE` on every node to finish the upgrade, " +
			"or `nodeinstall upgrade --abort` to give it up"
	case st.Trying != 0:
		return "settings change", "run `nodeinstall repair` here to go back to the previous kit, " +
			"or the interrupted command again to go on"
	}
	return "", ""
}

func (c *Condition) needsRepair() bool {
	lacksAdvice := func(change step.Change) bool { return change.Next == "" }
	return slices.ContainsFunc(slices.Concat(c.Health, c.Drift), lacksAdvice)
}

// advise words the next commands. away is true if the cluster does not answer:
// much then looks wrong on a node that `repair` cannot mend.
func (c *Condition) advise(resume string, away, server bool) string {
	lines := step.NextSteps(slices.Concat(c.Health, c.Drift, c.Unknown))
	switch {
	case resume != "":
		lines = append(lines, resume)
	case away && !server && len(c.Drift) == 0:
		lines = append(lines, readiness.AskAControlPlane)
	case away && server && len(lines) > 0:
	case c.needsRepair():
		lines = append(lines, repair)
	case len(lines) == 0 && len(c.Unknown) > 0:
		lines = append(lines, askAgain)
	}
	return strings.Join(lines, "\n")
}

// inspectPeers returns what is wrong with the servers that this node can ask, and whether the cluster is away.
func inspectPeers(ctx context.Context, s *session.Session, n desired.Node) (problems []step.Change, away bool) {
	if !n.IsServer() {
		ready := step.Unless(s.WithAPI(func(ctx context.Context, api kube.API) error { return api.Ready(ctx) }))
		return nil, len(ready(ctx)) > 0
	}
	report := etcdops.Inspect(ctx, s)
	if report.Cluster == "" || !n.Has(cluster.ControlPlane) {
		return report.Problems, report.Cluster == ""
	}
	problems = report.Problems
	for _, other := range n.Others(cluster.ControlPlane) {
		for _, problem := range step.Unless(apiServerTest(s, other).Probe)(ctx) {
			problem.Step = "control plane"
			problems = append(problems, problem)
		}
	}
	return problems, false
}

// overrides finds the drop-ins that run another command than the unit's. They
// are the site's files, so no step removes one.
func overrides(ctx context.Context, s *session.Session, n desired.Node) (changes []step.Change) {
	for _, c := range component.All(n) {
		if c.Unit == "" {
			continue
		}
		unit, _ := s.Host.Units.State(ctx, c.Unit) // The component's own step reports a failure.
		for _, file := range unit.DropIns {
			if !systemd.ReplacesCommand(s.Host.Text(file)) {
				continue
			}
			changes = append(changes, step.Change{
				Step: "start " + c.Name,
				What: fmt.Sprintf("%s replaces the command of %s", file, c.Unit),
				Next: fmt.Sprintf("delete %s, then run `systemctl daemon-reload` and `systemctl restart %s`; "+
					"flags belong in cluster.yaml", file, c.Unit),
			})
		}
	}
	return changes
}

// leftAhead finds a node that was installed with the bundle of an upgrade which
// was then aborted. It has no earlier bundle, so the abort could not take it back.
func leftAhead(ctx context.Context, s *session.Session) []step.Change {
	st := &s.State
	if !st.Installed || st.Target != "" || st.Previous != "" || !s.Node().Kubernetes() {
		return nil
	}
	changes := step.Unless(func(ctx context.Context) error {
		r, _ := record.Fetch(ctx, s) // The plan's steps report a failure.
		if r.Rollout.Target != s.Bundles.Release(st.Node).String() {
			return nil
		}
		return r.Release.Admits(record.ReleaseOf(s.Bundles, st.Node))
	})(ctx)
	for i := range changes {
		changes[i].Step = "bundle"
	}
	return changes
}

func lostApplications(s *session.Session) (changes []step.Change) {
	for _, name := range apps.Unreadable(s) {
		changes = append(changes, step.Change{
			Step: "applications",
			What: "the node's copy of bundle " + name + " is damaged",
			Next: "bring bundle " + name + " and run `nodeinstall load BUNDLE`",
		})
	}
	return changes
}
