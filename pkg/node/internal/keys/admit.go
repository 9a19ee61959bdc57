package keys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// AdmitSteps keep a control plane from serving with keys that do not fit the cluster's, and put its own on record.
// They come before its API server starts, and again once a new kit is its own.
func AdmitSteps(s *session.Session, restoring bool) []step.Step {
	// Otherwise it has been there all along, and no rotation can have gone on without it.
	concerned := s.Kit.Site.KeyEpoch > 0 || !s.Run.DryRun && (isNewcomer(s) || restoring || s.State.Restored != "")
	if !concerned {
		return nil
	}
	with := func(dry bool) func(context.Context, etcd.Client) error {
		return func(ctx context.Context, c etcd.Client) error { return admit(ctx, s, c, restoring, dry) }
	}
	return []step.Step{{
		Name:  "compare keys with the cluster",
		Phase: "control plane",
		Check: step.Unless(s.WithEtcd(with(true))),
		Apply: func(ctx context.Context) error {
			err := s.UntilEtcd(ctx, "the other control planes' keys", with(false))
			if errors.Is(err, errOutdated) && s.State.Restored != "" {
				// It may have started before the others were back, and must not go on accepting old tokens.
				return errors.Join(err, rollout.StopControlPlane(ctx, s))
			}
			return err
		},
	}}
}

func isNewcomer(s *session.Session) bool { return !s.State.Installed || s.Lost.Kit }

func admit(ctx context.Context, s *session.Session, c etcd.Client, restoring, dry bool) error {
	all, err := standings.All(ctx, c)
	if err != nil {
		return err
	}
	if err := checkNotOutdated(s, all); err != nil {
		return step.Fatal(err)
	}
	// An entry lets the others catch up, so a newcomer to a running cluster makes none until it fits.
	if isNewcomer(s) && !restoring {
		if err := checkNotAhead(ctx, s, c, all, false); err != nil {
			return errors.Join(err, stepAside(ctx, s, c, dry))
		}
	}
	if err := announce(ctx, s, c, all[s.Kit.Node.Name], dry); err != nil || !restoring {
		return err
	}
	return checkNotAhead(ctx, s, c, all, true)
}

// stepAside withdraws the report of a host that is being installed anew. With it,
// the node would count as down, and the others would get no turn to catch up.
func stepAside(ctx context.Context, s *session.Session, c etcd.Client, dry bool) error {
	if dry || s.State.Installed {
		return nil
	}
	return record.Reports.Delete(ctx, c, s.Kit.Node.Name)
}

var errOutdated = errors.New("the cluster's keys have been replaced since this node's kit was made")

// checkNotOutdated goes by every entry, as even a removed node's shows which keys etcd's data may need.
func checkNotOutdated(s *session.Session, all map[string]standing) error {
	mine := standingOf(s.Kit.Kit)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		other := all[name]
		revives := other.drops(mine) && (isNewcomer(s) || name == s.Kit.Node.Name)
		if other.Epoch > mine.Epoch && (revives || !other.worksWith(mine)) {
			return step.Advise(fmt.Errorf("%w: the kit has %q, and %s has %q", errOutdated, mine.accepted(), name,
				other.accepted()), "run the same command with --kit and the site folder's current kit")
		}
	}
	return nil
}

// checkNotAhead says which control plane could not work with this one. During a restore the
// record is from the backup, so only those count whose API servers answer. Each that does corrects its entry.
func checkNotAhead(
	ctx context.Context, s *session.Session, c etcd.Client, all map[string]standing, restoring bool,
) error {
	mine := standingOf(s.Kit.Kit)
	// Only an installed control plane can tell when the old tokens are out of use.
	dropsFirst := !s.State.Installed && s.Kit.Site.KeyStage() == kit.Settled &&
		!mine.reachedByAnother(all, s.Kit.Node.Name)
	for _, n := range s.Node().Others(cluster.ControlPlane) {
		other := all[n.Name]
		if other.worksWith(mine) && (!dropsFirst || other.Epoch >= mine.Epoch) {
			continue
		}
		counts, err := mayServe(ctx, s, c, n, restoring)
		if err != nil {
			return err
		}
		if counts {
			return step.Advise(
				fmt.Errorf("the kit has the keys %q, and %s has %q", mine.accepted(), n.Name, other.accepted()),
				"run `nodeinstall certs rotate-keys --kit KITS` on %s; "+
					"if it is gone for good, run `nodeinstall remove %[1]s` on a control plane", n.Name)
		}
	}
	return nil
}

func mayServe(ctx context.Context, s *session.Session, c etcd.Client, n cluster.Node, restoring bool) (bool, error) {
	reports, err := record.Reports.All(ctx, c)
	if err != nil {
		return false, err
	}
	_, installed := reports[n.Name]
	return installed && !restoring || s.Clients.APIReady(ctx, n) == nil, nil
}
