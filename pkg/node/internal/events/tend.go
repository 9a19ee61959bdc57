package events

import (
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Involves reports whether the node has a part in the events cluster, or is to get one.
func Involves(s *session.Session) bool {
	wanted := s.Kit.Cluster.Etcd.SeparateEvents && s.Kit.Node.Has(cluster.Etcd, cluster.ControlPlane)
	return wanted || s.State.Events != config.Events{}
}

// Tending is what is left after a round of the agent.
type Tending struct {
	// Behind is true if the node's files must change, which takes the lock on the host.
	Behind bool
	// Waiting is true if something may change that no watch would tell of.
	Waiting bool
}

// Tend is the agent's round. It changes the member's data, and nothing that the ledger has.
func Tend(ctx context.Context, s *session.Session) (t Tending, err error) {
	name := s.Kit.Node.Name
	if !Involves(s) || s.State.Removed(name) {
		return t, nil
	}
	v, err := tendMember(ctx, s)
	if v == nil {
		return Tending{Waiting: true}, err
	}
	t.Waiting = s.State.Events.Member && (slices.Contains(v.Suspects, name) || !v.lists(name))
	switch {
	case !s.State.Installed || s.State.Trying != 0: // An operator's command is not finished.
	case !s.Kit.Cluster.Etcd.SeparateEvents:
		t.Behind = mayLeave(s, v)
	case s.Kit.Node.Has(cluster.ControlPlane):
		now := v.standing(ctx, s)
		apiIsReady := now.serves || s.Clients.APIReady(ctx, s.Kit.Node) == nil // It matters only without events.
		t.Behind = now.moves(apiIsReady) || now.pointed && now.serves && !slices.Contains(v.Users, name)
		t.Waiting = t.Waiting || !now.points() && now.expects()
	}
	return t, err
}

// tendMember returns no view if there is none to act on.
func tendMember(ctx context.Context, s *session.Session) (v *view, err error) {
	if !s.State.Events.Member {
		return read(ctx, s)
	}
	err = withLock(ctx, s, func() (err error) {
		if s.IsStale() { // A command may have taken the member out.
			return nil
		}
		v, err = keep(ctx, s)
		return err
	})
	if errors.Is(err, errNoMember) { // The API server here may still need to move.
		return read(ctx, s)
	}
	return v, err
}

// NeedsTending reports whether the node's member is in trouble. It asks nothing of the cluster.
func NeedsTending(ctx context.Context, s *session.Session) bool {
	if !s.State.Events.Member {
		return false
	}
	c, _ := look(ctx, s) // Without systemd's answer, the data still tells.
	return c.spent() || c.crashing
}
