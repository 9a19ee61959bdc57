package etcdops

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// A recovery needs only one member, so the others can come back and form their
// old quorum. etcd keeps the two clusters' data apart, but an API server calls
// every etcd node, and would spread its writes over both. So the agent fences
// a member as soon as it sees a cluster that replaces its own. The mark lies
// with the data, and lasts until `repair` moves that aside or `etcd recover` revives it.

// IsFenced reports whether this member's data is marked as that of a replaced cluster.
func IsFenced(s *session.Session) bool { return s.Host.Exists(component.EtcdFence(s.Kit.Cluster)) }

// NeedsFence reports whether this member could still serve a cluster that has been replaced.
func NeedsFence(ctx context.Context, s *session.Session) bool {
	if IsFenced(s) {
		return s.Host.IsActive(ctx, config.Etcd)
	}
	return replacement(ctx, s) != ""
}

// Fence stops a member whose cluster has been replaced, and keeps it from starting. It deletes nothing.
func Fence(ctx context.Context, s *session.Session) error {
	if !IsFenced(s) {
		fault := replacement(ctx, s)
		if fault == "" {
			return nil
		}
		if err := disk.Write(s.Host.Files, component.EtcdFence(s.Kit.Cluster), []byte(fault+"\n"), 0o600); err != nil {
			return err
		}
		s.Out.Linef("stopping etcd: %s", fault)
	}
	return s.Host.Units.Stop(ctx, config.Etcd)
}

// replacement says which peer's cluster was rebuilt in place of this member's. It is empty if none is seen.
func replacement(ctx context.Context, s *session.Session) string {
	n := s.Node()
	own := s.State.Member
	// While a member joins or is rebuilt, its data is newer than the ID on record.
	if !n.Has(cluster.Etcd) || own.Cluster == "" || own.Joining || own.Origin != nil || !HasData(s) {
		return ""
	}
	peers, _ := surveyOtherClusters(ctx, s, n, own.Cluster) // With no answer, there is no evidence.
	for _, p := range peers {
		if p.origin.Replaces == own.Cluster || p.origin.Former == own.Cluster {
			return fmt.Sprintf("%s has the data of etcd cluster %s, and %s serves cluster %s, which has replaced it",
				n.Name, own.Cluster, p.name, p.Running.ID)
		}
	}
	return ""
}

func fenceReason(s *session.Session) string { return s.Host.Text(component.EtcdFence(s.Kit.Cluster)) }

// unfenceStep has a fenced member join the cluster that replaced its own.
func (m *member) unfenceStep() step.Step {
	return step.Step{
		Name:  "leave the replaced etcd cluster",
		Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			if IsFenced(m.s) {
				return errors.New(fenceReason(m.s))
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			if !m.opts.Rejoin {
				return step.Advise(errors.New(fenceReason(m.s)), "run `nodeinstall repair` here")
			}
			return m.rejoin(ctx, fenceReason(m.s))
		},
	}
}

// replacementIsAway is the wait of a fenced member that finds no cluster to join.
func replacementIsAway(peers []peerView) error {
	others := list(view{peers: peers}.names(func(peerView) bool { return true }))
	return step.Advise(errors.New("the cluster that replaced this member's does not answer"),
		"start %s, and run `nodeinstall etcd status` there; if that cluster is lost for good, %s, "+
			"or run `nodeinstall etcd recover` here to go back to this member's older data", others, restoreEverywhere)
}
