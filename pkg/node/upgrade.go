package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	// DefaultUpgradeTimeout bounds the wait for a turn when Options do not.
	DefaultUpgradeTimeout = 4 * time.Hour
	// healthTimeout bounds each wait within a turn. After it, the node goes back.
	healthTimeout = 5 * time.Minute
)

// Upgrade moves this node to the bundle at source. Start it on every node, in
// any order; they take turns. On a control plane it returns when all are done.
func Upgrade(ctx context.Context, source string, opts Options) (*Result, error) {
	opts.Timeout = cmp.Or(opts.Timeout, DefaultUpgradeTimeout)
	return operate(ctx, opts, func(m *machine) error {
		if !m.state.Installed {
			return errors.New("this host is not an installed node; run `nodeinstall up BUNDLE`")
		}
		if err := m.openSource(ctx, source); err != nil {
			return err
		}
		u := &upgrade{machine: m, root: m.source.Digest(), target: m.source.Contents.Digest().String()}
		if err := u.begin(ctx); err != nil {
			return err
		}
		for _, task := range rollout.Tasks(u.servers(), m.node.Name) {
			if err := u.take(ctx, task); err != nil {
				return err
			}
		}
		if m.node.Has(cluster.ControlPlane) && !opts.DryRun {
			if err := u.await(ctx, "the other nodes to finish", ""); err != nil {
				return err
			}
		}
		m.state.Target = ""
		return m.finish(ctx)
	})
}

type upgrade struct {
	*machine
	root   digest.Digest
	target string
	// stale is a failure from before this run, which its node has yet to try again.
	stale *string
}

// servers lists the participants that decide this node's tasks.
func (u *upgrade) servers() (nodes []rollout.Node) {
	for _, n := range u.node.Cluster.Nodes {
		nodes = append(nodes, rollout.Node{Name: n.Name, Etcd: n.Has(cluster.Etcd), ControlPlane: n.Has(cluster.ControlPlane), Worker: n.Has(cluster.Worker)})
	}
	return nodes
}

// begin refuses what must not be tried, and changes nothing.
func (u *upgrade) begin(ctx context.Context) error {
	s := &u.state
	if err := errors.Join(u.source.Contents.Complete(platform, u.node.Roles...), u.loadBundles(ctx)); err != nil {
		return err
	}
	for _, root := range []digest.Digest{s.Node, s.ControlPlane, s.Etcd} {
		if err := rollout.CheckStep(versions(u.bundles[root].Contents), versions(u.source.Contents)); err != nil {
			return fmt.Errorf("%w\nnothing was changed", err)
		}
	}
	if err := u.checkSupply(); err != nil {
		return err
	}
	if s.Report.Target != u.target {
		if err := u.healthy(ctx); err != nil {
			return fmt.Errorf("the cluster is not healthy, so nothing was changed\n%w\nmend that, or take a dead node out with `nodeinstall remove`", err)
		}
		s.Report = rollout.Report{Target: u.target, Epoch: s.Report.Epoch}
	}
	if u.release(s.Node).String() != u.target {
		s.Previous = s.Node
	}
	s.Target, s.Waived = u.root, slices.Compact(slices.Sorted(slices.Values(append(s.Waived, u.opts.Waive...))))
	findings := u.preflight(ctx)
	for _, f := range findings {
		u.out.Linef("%s", f)
	}
	if err := errors.Join(preflight.Verdict(findings), u.checkApps()); err != nil {
		return err
	}
	// The source may be another copy of the same release, so it is staged again, and a rerun clears a failure.
	s.Report.Failed, s.Report.Done = "", slices.DeleteFunc(s.Report.Done, func(t rollout.Task) bool { return t == rollout.Stage })
	return nil
}

func versions(c *archive.Contents) rollout.Versions {
	v := rollout.Versions{Kubernetes: c.Kubernetes}
	if i := slices.IndexFunc(c.Files, func(f archive.File) bool { return f.Name == "etcd" }); i >= 0 {
		v.Etcd = c.Files[i].Version
	}
	return v
}

// take waits for a task's turn, does it and reports.
func (u *upgrade) take(ctx context.Context, task rollout.Task) error {
	report := &u.state.Report
	if slices.Contains(report.Done, task) {
		return nil
	}
	if task != rollout.Stage && !u.opts.DryRun {
		if err := u.await(ctx, fmt.Sprintf("this node's turn (%s)", task), task); err != nil {
			return err
		}
	}
	u.out.Linef("[upgrade] %s", task)
	patience := u.run.Timeout
	u.run.Timeout = min(patience, healthTimeout)
	err := u.do(ctx, task)
	if err != nil && ctx.Err() == nil && task != rollout.Stage && !u.opts.DryRun {
		err = u.fail(ctx, task, err)
	}
	if u.run.Timeout = patience; err != nil || u.opts.DryRun {
		return err
	}
	report.Done = append(report.Done, task)
	return u.post(ctx)
}

// parts returns those of the node's bundles that a task moves.
func (u *upgrade) parts(task rollout.Task) []*digest.Digest {
	s := &u.state
	switch {
	case task == rollout.Etcd && u.node.Kubernetes():
		return []*digest.Digest{&s.Etcd}
	case task == rollout.ControlPlane:
		return []*digest.Digest{&s.ControlPlane}
	case task == rollout.Etcd || task == rollout.Kubelet: // its last task
		return []*digest.Digest{&s.Etcd, &s.ControlPlane, &s.Node}
	}
	return nil
}

func (u *upgrade) do(ctx context.Context, task rollout.Task) error {
	switch task {
	case rollout.Stage:
		steps := []step.Step{u.stageStep(), u.saveStep("verify")}
		if u.node.Kubernetes() {
			steps = append(steps, u.importStep("import the new images", func(string) bool { return true }))
		}
		return u.run.Run(ctx, steps...)
	case rollout.Backup:
		return u.run.Run(ctx, step.Step{Name: "back up etcd", Phase: "etcd", Apply: func(ctx context.Context) error {
			made, err := u.backup(ctx, BackupOptions{Output: u.backupName("before-upgrade-")})
			if err == nil {
				u.out.Linef("the backup from before the upgrade is %s", made.Path)
			}
			return err
		}})
	}
	for _, part := range u.parts(task) {
		*part = u.root
	}
	if err := u.converge(ctx, variant{upgrade: task == rollout.Addons}); err != nil || task != rollout.Addons {
		return err
	}
	return u.run.Run(ctx, u.run.Await("cluster", u.coreRollout()))
}

// fail takes the node back where that is safe, and stops the rollout.
func (u *upgrade) fail(ctx context.Context, task rollout.Task, cause error) error {
	s, outcome := &u.state, "nothing was taken back"
	part := map[rollout.Task]*digest.Digest{rollout.Etcd: &s.Etcd, rollout.ControlPlane: &s.ControlPlane, rollout.Kubelet: &s.Node}[task]
	if task == rollout.Etcd && !u.etcdMayGoBack() {
		outcome = "etcd stays on its new version, as its data may already be in that form"
	} else if part != nil && u.bundles[s.Previous] != nil {
		u.out.Linef("[upgrade] %s failed, so this node goes back", task)
		*part, outcome = s.Previous, "this node is back on its previous programs"
		if err := u.converge(ctx, variant{}); err != nil {
			outcome = fmt.Sprintf("going back failed too: %v", err)
		}
	}
	s.Report.Failed = fmt.Sprintf("%s failed at %s", task, time.Now().UTC().Format(time.RFC3339))
	if err := u.post(ctx); err == nil && u.node.Has(cluster.ControlPlane) {
		_, _ = u.coordinate(ctx) // It may be the only one that can uncordon this node and tell the workers.
	}
	return fmt.Errorf("%w\nthe upgrade has stopped, and %s\n%s", cause, outcome, waysOut)
}

const waysOut = "to go on, mend the cause or build a corrected bundle, and run `nodeinstall upgrade` on every node again\n" +
	"to go back altogether, reset the nodes and run `nodeinstall etcd restore` with the before-upgrade backup and the old bundle"

// etcdMayGoBack is true within a minor version, or while a later member still holds the cluster's version down.
func (u *upgrade) etcdMayGoBack() bool {
	previous := u.bundles[u.state.Previous]
	return previous != nil && rollout.SameMinor(versions(previous.Contents).Etcd, versions(u.source.Contents).Etcd) ||
		slices.ContainsFunc(u.node.Cluster.With(cluster.Etcd), func(n cluster.Node) bool { return n.Name > u.node.Name })
}
