package etcdops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// quorumPatience is how long a member must go without a quorum before that counts as lost.
const quorumPatience = 10 * time.Second

// RecoverStep makes this member a new cluster of one, from its own data. It does nothing while there is a quorum.
func RecoverStep(s *session.Session, n desired.Node) step.Step {
	m := newMember(s, n, Options{})
	return step.Step{
		Name:  "rebuild etcd from this member's data",
		Phase: "etcd",
		Check: step.Unless(s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			if m.swapIsPending() { // The plan finishes an interrupted recovery.
				return nil
			}
			return c.Serves(ctx, n.Address)
		})),
		Apply: m.recover,
	}
}

func (m *member) recover(ctx context.Context) error {
	if !HasData(m.s) {
		return step.Advise(errors.New("this member has no data to recover from"),
			"run `nodeinstall etcd recover` on a member that has; if none has, %s", restoreOrReset)
	}
	// The database lags the log until etcd has replayed that, and a start may be all that was needed.
	if !m.s.Host.IsActive(ctx, config.Etcd) {
		if err := m.s.Host.Units.Restart(ctx, config.Etcd); err != nil {
			return err
		}
	}
	serves := m.s.WithEtcd(func(ctx context.Context, c etcd.Client) error { return c.Serves(ctx, m.node.Address) })
	err := m.s.Run.Until(ctx, step.Wait{For: "the quorum to return by itself", Probe: serves, Limit: quorumPatience})
	if err == nil || ctx.Err() != nil {
		return err
	}
	if err := m.checkSurvivor(ctx); err != nil {
		return err
	}
	if err := m.stopUsers(ctx); err != nil {
		return err
	}
	return m.rebuildFromOwnData(ctx)
}

// checkSurvivor refuses a recovery that would give up newer data, or make a second cluster beside one that serves.
func (m *member) checkSurvivor(ctx context.Context) error {
	peers, err := survey(ctx, m.s, m.node)
	if err != nil {
		return err
	}
	for _, p := range peers {
		if p.quorum {
			return step.Advise(fmt.Errorf("etcd has a quorum on %s, so nothing was changed", p.name),
				"run `nodeinstall repair` here")
		}
	}
	whole := !m.s.State.Member.Joining
	if own := askSelf(ctx, m.s, m.node); own != nil {
		self, listed := own.At(m.node.Address)
		whole = listed && !self.Learner
	}
	if !whole {
		return step.Advise(errors.New("this member never finished joining, so its data may be incomplete"),
			"run `nodeinstall etcd recover` on another member; if none has data, %s", restoreOrReset)
	}
	return m.checkNewest(ctx)
}

func (m *member) checkNewest(ctx context.Context) error {
	c, err := m.s.Clients.Etcd()
	if err != nil {
		return err
	}
	// A member that has had no quorum since it started tells nothing, and then there is nothing to compare.
	own, ownErr := c.Status(ctx, m.node.Address)
	for _, other := range m.node.Others(cluster.Etcd) {
		theirs, err := c.Status(ctx, other.Address)
		if ownErr == nil && err == nil && theirs.Revision > own.Revision {
			return step.Advise(
				fmt.Errorf("%s has newer data: revision %d against %d here", other.Name, theirs.Revision, own.Revision),
				"run `nodeinstall etcd recover` on %s", other.Name)
		}
	}
	return nil
}

// rebuildFromOwnData does not use etcd's --force-new-cluster, which keeps the
// cluster ID: members that came back after all could then mix their data in.
func (m *member) rebuildFromOwnData(ctx context.Context) error {
	files := m.s.Host.Files
	database := path.Join(component.EtcdData(m.node.Cluster), "snap", "db")
	revision, err := inspectSnapshot(ctx, m.s, database)
	if err != nil {
		return step.Advise(fmt.Errorf("this member's database is corrupt: %.200s", err.Error()),
			"run `nodeinstall etcd recover` on another member; if none has data, %s", restoreOrReset)
	}
	return m.rebuild(ctx, state.Origin{}, revision, func(snapshot string) error {
		source, err := files.Open(database)
		if err != nil {
			return err
		}
		defer source.Close()
		return files.Fill(snapshot, 0o600, func(w io.Writer) error {
			_, err := blob.Copy(ctx, w, source)
			return err
		})
	})
}
