package events

import (
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

var errNotServing = errors.New("the events cluster does not answer this node")

// UserStep decides where the API server stores events, on a control plane whose kit has the field.
// It comes before the API server's own step, as that program cannot start unless all its stores answer.
// remake is called after a change.
func UserStep(s *session.Session, remake func(context.Context) error) step.Step {
	return step.Step{
		Name:  "choose where the API server stores events",
		Phase: "etcd",
		Check: step.Unless(func(ctx context.Context) error { return checkUser(ctx, s) }),
		Apply: func(ctx context.Context) error {
			points, err := choose(ctx, s)
			if err != nil || points == s.State.Events.Pointed {
				return err
			}
			s.State.Events.Pointed = points
			s.State.Following = true // The agent finishes a move that is interrupted.
			if err := s.Save(); err != nil {
				return err
			}
			return remake(ctx)
		},
	}
}

func checkUser(ctx context.Context, s *session.Session) error {
	v, err := read(ctx, s)
	if err != nil {
		return err
	}
	switch now := v.standing(ctx, s); {
	case now.points() && !now.pointed:
		return errors.New("the API server has yet to move to the events cluster")
	case now.points() && !slices.Contains(v.Users, s.Kit.Node.Name):
		return errors.New("the cluster's record does not say that this API server uses the events cluster")
	case !now.points() && (now.pointed || now.expects() && !s.Run.DryRun):
		return errNotServing
	}
	return nil
}

// choose leaves things as they are if the main etcd does not answer.
func choose(ctx context.Context, s *session.Session) (bool, error) {
	points := s.State.Events.Pointed
	probe := func(ctx context.Context) error {
		if s.State.Events.Member { // The agent may be the caller, and then nothing else does this.
			_, _ = keepLocked(ctx, s) // The member's own step has reported a failure.
		}
		v, err := read(ctx, s)
		if err != nil {
			return err
		}
		now := v.standing(ctx, s)
		if now.points() {
			err = register(ctx, s, v)
			points = now.pointed || err == nil && slices.Contains(v.Users, s.Kit.Node.Name)
			return err
		}
		points = false
		if now.expects() {
			return errNotServing
		}
		return nil
	}
	err := s.Run.Until(ctx, step.Wait{For: "the events cluster", Probe: probe, Limit: patience})
	if err != nil && !points && ctx.Err() == nil {
		s.Out.Linef("note: this API server stores events in the main etcd until the events cluster serves")
	}
	return points, context.Cause(ctx)
}

func register(ctx context.Context, s *session.Session, v *view) error {
	s.State.Events.User = true
	if err := s.Save(); err != nil {
		return err
	}
	return v.save(ctx, v.withUser(s.Kit.Node.Name))
}

// LeaveStep gives up what it can of the node's part, once its kit lacks the field and its API server the flag.
// What it cannot give up yet is left to the agent.
func LeaveStep(s *session.Session) step.Step {
	probe := func(ctx context.Context) error {
		return withLock(ctx, s, func() error { return leave(ctx, s) })
	}
	return step.Step{
		Name:  "leave the events cluster",
		Phase: "etcd",
		Check: step.Unless(func(ctx context.Context) error {
			if s.Kit.Cluster.Etcd.SeparateEvents || !Involves(s) {
				return nil
			}
			v, err := read(ctx, s)
			if err == nil && mayLeave(s, v) {
				return errors.New("this node still has a part in the events cluster")
			}
			return err
		}),
		Apply: func(ctx context.Context) error {
			return s.Run.Until(ctx, step.Wait{For: "the events cluster's record", Probe: probe, Limit: patience})
		},
		Optional: true,
	}
}

func mayLeave(s *session.Session, v *view) bool { return s.State.Events.User || len(v.Users) == 0 }

func leave(ctx context.Context, s *session.Session) error {
	name := s.Kit.Node.Name
	v, err := read(ctx, s)
	if err != nil {
		return err
	}
	if err := v.save(ctx, v.leftBy(name)); err != nil {
		return err
	}
	part := config.Events{Member: v.lists(name), User: slices.Contains(v.Users, name)}
	if s.State.Events.Member && !part.Member {
		if err := Erase(ctx, s.Host, s.Kit.Cluster); err != nil {
			return err
		}
		s.State.Following = true // Its unit and ports have yet to go.
	}
	s.State.Events = part
	return s.Save()
}
