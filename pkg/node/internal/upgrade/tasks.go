package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/flagcheck"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// beforeUpgrade is the kind of the backup that an upgrade takes. None of them is ever pruned.
const beforeUpgrade = "before-upgrade"

var errRefusedFlags = errors.New("the new bundle does not accept this node's settings")

func (u *upgrade) do(ctx context.Context, task turns.Task) error {
	s := u.s
	opts := plan.Options{Addons: apps.Skip}
	switch task {
	case turns.Stage:
		return stage(ctx, s)
	case turns.Backup:
		return s.Run.Run(ctx, backupStep(s))
	case turns.Addons:
		opts = plan.Options{Upgrade: true, Addons: apps.Require}
	case turns.Etcd, turns.ControlPlane, turns.Kubelet:
	}
	tasks := u.tasks()
	s.State.BeginTask(task, task == tasks[len(tasks)-1])
	if err := move(ctx, s, opts); err != nil || task != turns.Addons {
		return err
	}
	return s.Run.Run(ctx, s.Run.Await("cluster", plan.CoreRollout(s)))
}

// stage has the node hold all that it will need, and asks the new programs about its flags.
func stage(ctx context.Context, s *session.Session) error {
	target := s.State.Target
	steps := append(s.Bundles.StageSteps(s.Run, s.State.InUse(), false), s.SaveStep("verify"))
	if s.Node().Kubernetes() {
		isNew := func(image bundles.Image) bool { return image.Bundle == target }
		steps = append(steps, apps.ImportStep(s, "import the new images", isNew))
	}
	if err := s.Run.Run(ctx, steps...); err != nil || s.Run.DryRun {
		return err
	}
	parts := state.Parts{Etcd: target, ControlPlane: target, Node: target}
	if err := flagcheck.Check(ctx, s, parts, component.All(s.Node())...); err != nil {
		return fmt.Errorf("%w, so nothing was restarted\n%w", errRefusedFlags, err)
	}
	return nil
}

func backupStep(s *session.Session) step.Step {
	return step.Step{Name: "back up etcd", Phase: "etcd", Apply: func(ctx context.Context) error {
		to, err := seal.Recipients(s.Kit.Cluster.Etcd.Backups.Recipients)
		if err != nil {
			return err
		}
		file, _, err := etcdops.Backup{Kind: beforeUpgrade, To: to}.Take(ctx, s)
		if err == nil {
			s.Out.Linef("the backup from before the upgrade is %s", file)
		}
		return err
	}}
}

// move takes the node to the parts that its state names, or else back to those that it had before this task.
func move(ctx context.Context, s *session.Session, opts plan.Options) error {
	st := &s.State
	etcdStays := false
	err := rollout.Try(ctx, s, rollout.Change{
		Apply: func(ctx context.Context) error { return plan.Converge(ctx, s, opts) },
		Bad: func(error) bool {
			etcdStays = st.CanRollBack() && !etcdMayGoBack(ctx, s, st.Fallback.Etcd)
			return st.CanRollBack() && !etcdStays
		},
		Undo: func(ctx context.Context) error {
			st.RollBack()
			return plan.Converge(ctx, s, plan.Options{Addons: apps.Skip})
		},
		Undone: "this node is back on its previous programs",
		Next:   waysOut,
	})
	if ctx.Err() == nil {
		st.KeepParts()
	}
	if etcdStays {
		return fmt.Errorf("%s\netcd stays on its new version, as its data may already be in that form; "+
			"to go back, reset the nodes and restore the %s backup with the old bundle", step.ChangeOf(err).What, beforeUpgrade)
	}
	return err
}

// etcdMayGoBack is true within a minor version, or while another member holds the cluster's version down.
// A lone member whose new etcd has never served goes back too. Only one that serves raises the
// data's version, and the old etcd refuses such data without harming it.
func etcdMayGoBack(ctx context.Context, s *session.Session, to digest.Digest) bool {
	wanted := versions(s.Bundles.Contents(to)).Etcd
	if !s.Kit.Node.Has(cluster.Etcd) || turns.SameMinor(wanted, versions(s.Bundles.Contents(s.State.Etcd)).Etcd) {
		return true
	}
	c, err := s.Clients.Etcd()
	if err != nil {
		return false
	}
	current, err := c.Cluster(ctx)
	if err != nil { // A member tells its version without a quorum too, and one of two has none just now.
		others := s.Node().Others(cluster.Etcd)
		if len(others) == 0 {
			return slices.Contains(s.State.Unproven, component.EtcdName)
		}
		current = etcd.Cluster{}
		for _, other := range others {
			current.Members = append(current.Members, etcd.Member{PeerURLs: []string{etcd.PeerURL(other.Address)}})
		}
	}
	return turns.SameMinor(wanted, etcdops.OldestVersion(ctx, c, current, s.Kit.Node.Address))
}
