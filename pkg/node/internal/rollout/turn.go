package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

var noLock = etcd.Lock{Release: func() {}}

// alone reports whether no other server could be restarting at the same time.
func alone(s *session.Session) bool {
	n := s.Node()
	return !n.IsServer() || len(n.Others(cluster.Etcd, cluster.ControlPlane)) == 0
}

// awaitTurn never takes a slow or silent etcd for leave to go ahead.
func awaitTurn(ctx context.Context, s *session.Session, d Disruption) (lock etcd.Lock, err error) {
	if alone(s) {
		return noLock, nil
	}
	err = s.UntilEtcd(ctx, "a turn to restart "+d.Name, func(ctx context.Context, c etcd.Client) (err error) {
		lock, err = takeTurn(ctx, s, c, d)
		if errors.Is(err, etcd.ErrNoQuorum) {
			return step.Advise(err, "run `nodeinstall etcd status` on an etcd member; "+
				"if only this change can bring the quorum back, run `systemctl stop etcd` here first")
		}
		return err
	})
	return lock, err
}

// Pause runs what keeps an etcd member from serving for a moment, while no other server restarts anything.
// A full etcd grants no lock, and takes no writes that a pause could hold up.
func Pause(ctx context.Context, s *session.Session, what string, do func(context.Context, etcd.Client) error) error {
	lock := noLock
	err := s.UntilEtcd(ctx, "a turn to "+what, func(ctx context.Context, c etcd.Client) error {
		taken, err := c.TryLock(ctx)
		if err == nil {
			lock = taken
		}
		if errors.Is(err, etcd.ErrFull) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	defer lock.Release()
	return s.WithEtcd(do)(ctx)
}

func takeTurn(ctx context.Context, s *session.Session, c etcd.Client, d Disruption) (etcd.Lock, error) {
	lock, err := c.TryLock(ctx)
	if errors.Is(err, etcd.ErrFull) && d.WhileFull != nil {
		if err := d.WhileFull(ctx, c); err != nil {
			return noLock, err
		}
		return noLock, d.Spare(ctx, c)
	}
	if err != nil {
		return noLock, err
	}
	if err := mayGo(ctx, s, c, d); err != nil {
		lock.Release()
		return noLock, err
	}
	return lock, nil
}

func mayGo(ctx context.Context, s *session.Session, c etcd.Client, d Disruption) error {
	// A kit that replaces a lost one cannot be rolled back, but it may be as bad as any.
	if !s.TriesKit() && !s.Lost.Kit {
		return d.Spare(ctx, c)
	}
	trial := record.Trial{Generation: s.Kit.Site.Generation, Component: d.Name}
	if err := checkTrials(ctx, s, c, trial); err != nil {
		return err
	}
	if err := d.Spare(ctx, c); err != nil {
		return err
	}
	return record.Trials.Key(s.Kit.Node.Name).Set(ctx, c, false, trial)
}

func checkTrials(ctx context.Context, s *session.Session, c etcd.Client, mine record.Trial) error {
	trials, err := record.Trials.All(ctx, c)
	if err != nil {
		return err
	}
	for _, other := range s.Node().Others(cluster.Etcd, cluster.ControlPlane) {
		if err := judgeTrial(mine, trials[other.Name], other.Name); err != nil {
			return err
		}
	}
	return nil
}

// CorrectTheKit is the way on after a kit has failed.
const CorrectTheKit = "correct cluster.yaml, rerun `nodeinstall site create`, and run the command with the new kits"

// IfASetting is the way on for a program that crashes with the node's own kit.
const IfASetting = "if a setting is the cause, correct cluster.yaml, rerun `nodeinstall site create`, " +
	"and run `nodeinstall up BUNDLE --kit KITS` here"

// judgeTrial says why another server's trial keeps this one from its own.
func judgeTrial(mine, theirs record.Trial, server string) error {
	switch {
	case theirs.Generation != mine.Generation:
		return nil
	case theirs.Failed:
		return step.Fatal(refused{step.Advise(
			fmt.Errorf("the kits of generation %d failed on %s, so they are not tried here", mine.Generation, server),
			"%s; if the cause was on %s alone, fix it and run the command there first", CorrectTheKit, server)})
	case theirs.Component == mine.Component:
		return step.Advise(
			fmt.Errorf("%s restarted %s with this kit, and has not seen it healthy", server, mine.Component),
			"run the same command on %s", server)
	}
	return nil
}

// RefuseFailedKit stops a kit that has failed on another server, before anything changes here.
func RefuseFailedKit(ctx context.Context, s *session.Session) error {
	if alone(s) {
		return nil
	}
	err := s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		return checkTrials(ctx, s, c, record.Trial{Generation: s.Kit.Site.Generation})
	})(ctx)
	if step.IsFatal(err) { // With any other answer, the question comes again in the server's turn.
		return err
	}
	return nil
}

// FailTrial tells the other servers not to try the kit of a generation.
func FailTrial(ctx context.Context, s *session.Session, generation int, cause error) {
	if _, wasRefused := errors.AsType[refused](cause); wasRefused || alone(s) {
		return
	}
	// If etcd does not take this, the trial from before the restart still holds them back.
	_ = s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		failed := record.Trial{Generation: generation, Failed: true}
		return record.Trials.Key(s.Kit.Node.Name).Set(ctx, c, false, failed)
	})(ctx)
}

// EndTrial removes this server's trial, if it is of the session's kit or an older one.
func EndTrial(ctx context.Context, s *session.Session) error {
	if alone(s) {
		return nil
	}
	name := s.Kit.Node.Name
	return s.UntilEtcd(ctx, "etcd to record that the kit works", func(ctx context.Context, c etcd.Client) error {
		trial, err := record.Trials.Key(name).Get(ctx, c)
		if err != nil || trial.Generation == 0 || trial.Generation > s.Kit.Site.Generation {
			return err
		}
		return record.Trials.Delete(ctx, c, name)
	})
}
