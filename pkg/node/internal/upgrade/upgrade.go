// Package upgrade moves a node to another bundle, in turn with the other nodes, or back.
//
// Each node runs its own tasks and reports them. Package turns works out from
// the reports whose turn it is, so no node leads and any may die. A task that
// fails is undone, and its report closes every turn until that node runs again.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/health"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// Options are an upgrade's.
type Options struct {
	Waive []string
	// Stop, once closed, ends the upgrade when this node is next between two tasks.
	Stop <-chan struct{}
	// Ordered is true if the node's agent runs the upgrade. The command has seen the
	// cluster healthy, and nobody is there to try again, so it waits for a node that is down.
	Ordered bool
}

const waysOut = "to go on, fix the cause and run `nodeinstall upgrade BUNDLE` on every node again, " +
	"with a corrected bundle or with --kit and corrected kits\n" +
	"to give up, run `nodeinstall upgrade --abort` on every node"

// upgrade is one run towards the session's source.
type upgrade struct {
	s    *session.Session
	opts Options
	// target identifies the release, and is the same on every node.
	target string
	// stale are the failures from before this run, which their nodes have yet to try again.
	stale map[string]bool
}

// Run upgrades the node to the session's source. A new kit is applied first, as a change of settings.
func Run(ctx context.Context, s *session.Session, opts Options) error {
	u := &upgrade{s: s, opts: opts, target: s.Bundles.Release(s.Bundles.Source.Digest()).String()}
	if err := u.checkSource(ctx); err != nil {
		return err
	}
	if err := u.prepare(ctx); err != nil {
		return err
	}
	if err := u.begin(ctx); err != nil {
		return err
	}
	tasks := u.tasks()
	progress := s.Out.Steps("upgrade", len(tasks)+1)
	defer progress.Close()
	for _, task := range tasks {
		progress.Next(string(task))
		if err := u.take(ctx, task); err != nil {
			return err
		}
	}
	progress.Next("finish")
	if err := u.seeOthersThrough(ctx); err != nil {
		return err
	}
	s.State.EndUpgrade()
	return plan.Finish(ctx, s)
}

func versions(c *archive.Contents) turns.Versions {
	return turns.Versions{Kubernetes: c.Kubernetes, Etcd: bundles.Version(c, "etcd")}
}

// checkSource refuses a bundle that this node cannot move to.
func (u *upgrade) checkSource(ctx context.Context) error {
	s := u.s
	wanted := s.Bundles.Source.Contents
	if err := wanted.Complete(bundles.Platform, s.Kit.Node.Roles...); err != nil {
		return err
	}
	for _, root := range []digest.Digest{s.State.Node, s.State.ControlPlane} {
		if err := turns.CheckStep(versions(s.Bundles.Contents(root)), versions(wanted)); err != nil {
			return fmt.Errorf("%w\nnothing was changed", err)
		}
	}
	// An aborted upgrade may have left etcd ahead, and then only its own version counts.
	have := turns.Versions{Kubernetes: wanted.Kubernetes, Etcd: versions(s.Bundles.Contents(s.State.Etcd)).Etcd}
	if err := turns.CheckStep(have, versions(wanted)); err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}
	return s.Bundles.CheckSupply(ctx)
}

// prepare brings the node to a state that works, with the kit that the upgrade is to use.
func (u *upgrade) prepare(ctx context.Context) error {
	s := u.s
	if s.State.Target != "" && (s.State.CanRollBack() || len(s.State.Unproven) > 0) && !s.Run.DryRun {
		if err := FinishInterrupted(ctx, s); err != nil {
			return err
		}
	}
	if !s.TriesKit() {
		return nil
	}
	return briefly(s, func() error { return plan.Converge(ctx, s, plan.Options{Addons: apps.Skip}) })
}

// FinishInterrupted completes or undoes the task in hand. It waits for no
// turn: the node may be down until then, and no turn is given while one is.
func FinishInterrupted(ctx context.Context, s *session.Session) error {
	next := s.Kit
	s.UseKit(s.Own)
	defer s.UseKit(next)
	s.Out.Linef("[upgrade] finish the task that was interrupted")
	if err := briefly(s, func() error { return move(ctx, s, plan.Options{Addons: apps.Skip}) }); err != nil {
		s.Out.Linef("note: %s", step.ChangeOf(err).What) // A corrected bundle or kit may be the cure.
	}
	return context.Cause(ctx)
}

// briefly bounds the waits within a task, as the session's timeout is meant for the wait for a turn.
func briefly(s *session.Session, do func() error) error {
	patience := s.Run.Timeout
	defer func() { s.Run.Timeout = patience }()
	s.Run.Timeout = min(patience, s.Run.Slack.Stretch(rollout.HealthTimeout))
	return do()
}

// begin refuses an upgrade that must not start, and changes nothing on the host.
func (u *upgrade) begin(ctx context.Context) error {
	s := u.s
	if s.State.Report.Target != u.target {
		if err := u.requireHealth(ctx); err != nil {
			return err
		}
	}
	current := s.Bundles.Release(s.State.Node).String() == u.target
	s.State.BeginUpgrade(s.Bundles.Source.Digest(), u.target, current)
	s.Waive(u.opts.Waive)
	if err := hostprep.RequirePreflight(ctx, s); err != nil {
		return err
	}
	return s.Bundles.CheckApps(&s.State)
}

func (u *upgrade) requireHealth(ctx context.Context) error {
	s := u.s
	// Other nodes may be restarting with their new kits.
	limit := 20 * time.Second
	if len(s.Run.Changes) > 0 {
		limit = rollout.HealthTimeout
	}
	if u.opts.Ordered {
		limit = 0
	}
	var fault error
	_ = s.Run.Until(ctx, step.Wait{For: "the cluster to be healthy", Limit: limit, Probe: func(ctx context.Context) error {
		if fault = record.Refresh(ctx, s); fault != nil { // A dead server may have been removed meanwhile.
			return step.Fatal(fault)
		}
		fault = health.Cluster(ctx, s)
		return fault
	}})
	if fault != nil {
		return fmt.Errorf("the cluster is not healthy, so the upgrade did not start\n%w", fault)
	}
	return nil
}

func (u *upgrade) tasks() []turns.Task {
	var nodes []turns.Node
	for _, n := range u.s.Node().Cluster.Nodes {
		nodes = append(nodes, record.Participant(n, turns.Report{}))
	}
	return turns.Tasks(nodes, u.s.Kit.Node.Name)
}

// take waits for a task's turn, does it and reports.
func (u *upgrade) take(ctx context.Context, task turns.Task) error {
	s := u.s
	if slices.Contains(s.State.Report.Done, task) {
		return nil
	}
	if task != turns.Stage && !s.Run.DryRun {
		if err := u.await(ctx, fmt.Sprintf("this node's turn (%s)", task), task); err != nil {
			return err
		}
	}
	s.Out.Linef("[upgrade] %s", task)
	err := briefly(s, func() error { return u.do(ctx, task) })
	switch {
	case s.Run.DryRun || ctx.Err() != nil:
		return cmp.Or(err, context.Cause(ctx))
	case err == nil:
		s.State.FinishTask(task)
		return record.Post(ctx, s)
	case task == turns.Stage && !errors.Is(err, errRefusedFlags): // The others wait for a rerun with better media.
		return err
	}
	u.stopOthers(ctx, string(task)+" failed", err)
	return step.Advise(fmt.Errorf("%s\nthe upgrade has stopped", step.ChangeOf(err).What), "%s", u.waysOut())
}

func (u *upgrade) waysOut() string {
	if u.opts.Ordered {
		return "to go on, fix the cause and run `nodeinstall cluster upgrade BUNDLE` again, " +
			"with a corrected bundle or with --kit and corrected kits\n" +
			"to give up, run `nodeinstall cluster upgrade --abort`"
	}
	return waysOut
}

// stopOthers closes every turn. If the cluster does not take the report, no
// turn opens anyway, as this one stays undone.
func (u *upgrade) stopOthers(ctx context.Context, why string, cause error) {
	report := &u.s.State.Report
	report.Failed = fmt.Sprintf("%s at %s", why, time.Now().UTC().Format(time.RFC3339))
	if cause != nil { // Its first line tells whoever sits at another node what kind of failure it is.
		first, _, _ := strings.Cut(cause.Error(), "\n")
		report.Failed += fmt.Sprintf(" (%.300s)", strings.ReplaceAll(first, failureSeparator, ", "))
	}
	u.tell(ctx)
}

// tell posts the node's report if it can. A control plane may be the last that can uncordon and tell the workers.
func (u *upgrade) tell(ctx context.Context) {
	s := u.s
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if record.Post(ctx, s) != nil || !s.Kit.Node.Has(cluster.ControlPlane) {
		return
	}
	_ = s.Run.Until(ctx, step.Wait{For: "the nodes to be uncordoned", Probe: func(ctx context.Context) error {
		_, err := u.coordinate(ctx)
		return err
	}})
}

// seeOthersThrough keeps a control plane draining and uncordoning until every node is done.
func (u *upgrade) seeOthersThrough(ctx context.Context) error {
	s := u.s
	if !s.Kit.Node.Has(cluster.ControlPlane) || s.Run.DryRun {
		return nil
	}
	if err := u.await(ctx, "the other nodes to finish", ""); err != nil {
		return err
	}
	// The node that moved the cluster's objects may have been removed since, or a backup restored.
	if release, err := clusterRelease(ctx, s); err == nil && release.Digest.String() == u.target {
		return nil
	}
	return briefly(s, func() error { return plan.Converge(ctx, s, plan.Options{Upgrade: true}) })
}

// clusterRelease returns the release that the cluster's own objects come from.
func clusterRelease(ctx context.Context, s *session.Session) (release record.Release, err error) {
	if s.Node().IsServer() {
		err = s.WithEtcd(func(ctx context.Context, c etcd.Client) (err error) {
			release, err = record.ReleaseKey.Get(ctx, c)
			return err
		})(ctx)
		return release, err
	}
	r, err := record.Fetch(ctx, s)
	return r.Release, err
}
