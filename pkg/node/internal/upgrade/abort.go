package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

const finishInstead = "run `nodeinstall upgrade BUNDLE` on every node to finish it, " +
	"with a corrected bundle or --kit if need be; to go back altogether, reset the nodes " +
	"and restore the " + beforeUpgrade + " backup with the old bundle"

// Abort takes the node back to the bundle from before an unfinished upgrade, and stops the upgrade on the others.
func Abort(ctx context.Context, s *session.Session) error {
	st := &s.State
	target := cmp.Or(st.Target, st.Node)
	u := &upgrade{s: s, target: s.Bundles.Release(target).String()}
	unfinished, err := u.unfinished(ctx)
	if err != nil {
		return fmt.Errorf("find out whether the upgrade has finished: %w", err)
	}
	if !unfinished {
		s.Out.Linef("note: this node has no unfinished upgrade")
		if st.Target == "" {
			return nil
		}
		st.EndUpgrade()
		return plan.Finish(ctx, s)
	}
	if err := u.checkAbort(ctx, target); err != nil {
		return err
	}
	etcdStays := !etcdMayGoBack(ctx, s, st.Previous)
	if etcdStays {
		s.Out.Linef("note: etcd stays on its new version, as its data may already be in that form")
	}
	st.Abort(u.target, etcdStays)
	if err := s.Run.Run(ctx, u.announceAbort()); err != nil {
		return err
	}
	// Upgrade moves the cluster's objects back, if they had moved.
	if err := plan.Converge(ctx, s, plan.Options{Upgrade: true}); err != nil || s.Run.DryRun {
		return err
	}
	u.tell(ctx) // The cluster may have been down until now.
	st.EndUpgrade()
	return plan.Finish(ctx, s)
}

func (u *upgrade) announceAbort() step.Step {
	return step.Step{Name: "stop the upgrade", Phase: "cluster", Apply: func(ctx context.Context) error {
		u.tell(ctx)
		return nil
	}}
}

// unfinished asks the cluster if this node has done its own part, as the others may not have.
func (u *upgrade) unfinished(ctx context.Context) (bool, error) {
	s := u.s
	switch {
	case s.Bundles.Release(s.State.Node).String() != u.target:
		return true, nil
	case s.State.Previous == "" || s.State.Target == "" && s.State.Report.Aborted != "":
		return false, nil
	case s.State.CanRollBack():
		return true, nil
	case !s.Node().IsServer():
		r, err := session.Ask(ctx, s, "the API", record.Fetch)
		return r.Rollout.Target == u.target && r.Rollout.Waiting+r.Rollout.Failed != "", err
	}
	reports, err := session.Ask(ctx, s, "the cluster", record.ReadReports)
	return slices.ContainsFunc(reports.Nodes, func(n turns.Node) bool {
		undone := func(task turns.Task) bool { return task != turns.Stage && !n.Did(u.target, task) }
		return n.Report.Aborted == u.target ||
			n.Report.Target == u.target && slices.ContainsFunc(turns.Tasks(reports.Nodes, n.Name), undone)
	}), err
}

// checkAbort refuses to go back a minor version once every API server has run
// the new one. From then on the data may hold what the old one cannot read.
func (u *upgrade) checkAbort(ctx context.Context, target digest.Digest) error {
	s := u.s
	if s.Bundles.Get(s.State.Previous) == nil {
		return step.Advise(errors.New("this node no longer holds the bundle from before the upgrade"), finishInstead)
	}
	from := s.Bundles.Contents(s.State.Previous).Kubernetes
	to := s.Bundles.Contents(target).Kubernetes
	if turns.SameMinor(from, to) {
		return nil
	}
	tooLate := step.Advise(fmt.Errorf("every API server has moved to Kubernetes %s, and its data cannot go back to %s; "+
		"nothing was changed", to, from), finishInstead)
	done := s.State.Report.Done
	if s.Node().Kubernetes() && (slices.Contains(done, turns.Addons) || slices.Contains(done, turns.Kubelet)) {
		return tooLate
	}
	// If the cluster stays down, this node's own progress has decided.
	release, _ := session.Ask(ctx, s, "the cluster", clusterRelease)
	if turns.SameMinor(release.Kubernetes, to) {
		return tooLate
	}
	return context.Cause(ctx)
}
