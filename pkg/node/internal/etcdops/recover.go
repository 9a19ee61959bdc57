package etcdops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"strings"
	"syscall"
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
func RecoverStep(s *session.Session, n desired.Node, without []string) step.Step {
	m := newMember(s, n, Options{Without: without})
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
	if err := m.checkData(ctx); err != nil {
		return err
	}
	if err := m.s.Host.Files.RemoveAll(component.EtcdFence(m.node.Cluster)); err != nil {
		return err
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

// CheckRecovery says why a recovery from this member would be refused, as far as that shows without starting etcd.
func CheckRecovery(ctx context.Context, s *session.Session, n desired.Node, without []string) error {
	m := newMember(s, n, Options{Without: without})
	if err := m.checkData(ctx); err != nil {
		return err
	}
	return m.checkSurvivor(ctx)
}

// checkData sends a member whose own data is of no use to the cluster that serves, if there is one.
func (m *member) checkData(ctx context.Context) error {
	if HasData(m.s) && !IsFenced(m.s) {
		return nil
	}
	peers, err := survey(ctx, m.s, m.node)
	if err != nil {
		return err
	}
	if err := checkNoQuorum(peers); err != nil || HasData(m.s) {
		return err
	}
	return step.Advise(errors.New("this member has no data to recover from"),
		"run `nodeinstall etcd recover` on a member that has; if none has, %s", restoreOrReset)
}

func checkNoQuorum(peers []peerView) error {
	for _, p := range peers {
		if p.quorum {
			return step.Advise(fmt.Errorf("etcd has a quorum on %s, so nothing was changed", p.name),
				"run `nodeinstall repair` here")
		}
	}
	return nil
}

// checkStopped refuses while a host is up whose etcd is not. Its data may be newer, and may bring the quorum back.
func (m *member) checkStopped(ctx context.Context) error {
	var stopped []string
	for _, other := range m.node.Others(cluster.Etcd) {
		switch err := m.dialPeerPort(ctx, other); {
		case errors.Is(err, syscall.ECONNREFUSED):
			stopped = append(stopped, other.Name)
		case err != nil:
			m.s.Out.Linef("note: %s does not answer, so any writes that only it has are given up", other.Name)
		}
	}
	if !slices.ContainsFunc(stopped, func(name string) bool { return !slices.Contains(m.opts.Without, name) }) {
		return nil
	}
	return step.Advise(
		fmt.Errorf("etcd does not run on %s, whose data may be newer, so nothing was changed", list(stopped)),
		"run `nodeinstall repair` on %s; if they or their data are lost for good, "+
			"run `nodeinstall etcd recover --without %s` here", list(stopped), strings.Join(stopped, ","))
}

func (m *member) dialPeerPort(ctx context.Context, other cluster.Node) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return m.s.Host.Peers.Dial(ctx, net.JoinHostPort(other.Address, etcd.PeerPort))
}

// checkSurvivor refuses a recovery that would give up newer data, or make a second cluster beside one that serves.
func (m *member) checkSurvivor(ctx context.Context) error {
	peers, err := survey(ctx, m.s, m.node)
	if err != nil {
		return err
	}
	if err := checkNoQuorum(peers); err != nil {
		return err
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
	if err := m.checkNewest(ctx); err != nil {
		return err
	}
	return m.checkStopped(ctx)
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
