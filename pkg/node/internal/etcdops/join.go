package etcdops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Options say what a member may do to get its data.
type Options struct {
	// NewCluster lets an empty cluster start although a silent node may hold data.
	NewCluster bool
	// Rejoin lets a member whose data is unusable move it aside, and copy the cluster's.
	Rejoin bool
	// Restore, if set, replaces the data.
	Restore *Restore
	// Without names the members whose data a recovery gives up, although their hosts are up.
	Without []string
}

// member is this node's etcd during one operation.
type member struct {
	s    *session.Session
	node desired.Node
	unit component.Component
	opts Options
}

// Steps give the node's etcd its data and start it. They are followed by QuorumStep.
func Steps(s *session.Session, n desired.Node, opts Options) []step.Step {
	if !n.Has(cluster.Etcd) {
		return nil
	}
	m := newMember(s, n, opts)
	steps := []step.Step{
		s.FilesStep("etcd", "keep etcd from starting empty", []ledger.File{component.EtcdGuardFile(n)}),
		m.swapStep(),
	}
	if opts.Restore != nil {
		steps = append(steps, m.restoreStep())
	}
	return append(steps, m.unfenceStep(), m.joinStep(), m.startStep())
}

func newMember(s *session.Session, n desired.Node, opts Options) *member {
	return &member{s: s, node: n, unit: component.All(n).Named(component.EtcdName), opts: opts}
}

func (m *member) joinStep() step.Step {
	return step.Step{
		Name:  "join etcd",
		Phase: "etcd",
		Check: step.Unless(func(context.Context) error {
			switch {
			case HasData(m.s):
				return nil
			case !m.s.State.WasMember():
				return errors.New("this node is not yet a member")
			}
			return fmt.Errorf("etcd has no data in %s", m.node.Cluster.Etcd.DataDir)
		}),
		Apply: m.join,
	}
}

// startStep also starts a member that joinStep has just admitted, as that has stopped it.
func (m *member) startStep() step.Step { return rollout.Step(m.s, m.node, m.unit, "etcd") }

// join prepares the first start of a member that has no data.
func (m *member) join(ctx context.Context) error {
	if err := m.stop(ctx); err != nil {
		return err
	}
	purpose := newCluster
	if m.s.State.WasMember() {
		purpose = ""
	}
	d, err := m.gather(ctx, purpose)
	if err != nil || d.action == join {
		return err
	}
	return m.permitFirstStart(m.node.Name+"="+etcd.PeerURL(m.node.Address), "new")
}

// stop also withdraws any leave to start empty, which an interrupted run may have left.
func (m *member) stop(ctx context.Context) error {
	if err := m.s.Host.Files.RemoveAll(component.EtcdFirstStart); err != nil {
		return err
	}
	return m.s.Host.Units.Stop(ctx, config.Etcd)
}

// gather waits, with etcd stopped, until this node has been admitted to a cluster or elected to start one.
func (m *member) gather(ctx context.Context, purpose string) (d decision, err error) {
	own := etcd.Waiting{Purpose: purpose, Trace: hasTrace(m.s, m.node)}
	// --new-cluster frees a vote whose candidate is gone.
	if promise := m.s.State.Member; promise.Purpose == purpose && !m.opts.NewCluster {
		own.Vote = promise.Vote
	}
	var shown atomic.Value
	shown.Store(own)
	id, err := m.s.Clients.Identity(kit.EtcdCA)
	if err != nil {
		return d, err
	}
	stop, err := m.s.Host.Peers.Announce(id, m.node.Address, func() etcd.Waiting { return shown.Load().(etcd.Waiting) })
	if err != nil {
		return d, err
	}
	defer stop()
	probe := func(ctx context.Context) error {
		peers, err := survey(ctx, m.s, m.node)
		if err != nil {
			return step.Fatal(err)
		}
		v := view{self: m.node.Name, own: own, force: m.opts.NewCluster, peers: peers}
		for d = decide(v); d.action == vote; d = decide(v) {
			if v.own.Vote, err = m.vote(purpose, d.ballot); err != nil {
				return step.Fatal(err)
			}
			own = v.own
			shown.Store(own)
		}
		return m.act(ctx, d, len(peers))
	}
	err = m.s.Run.Until(ctx,
		step.Wait{For: "this node to join or start the etcd cluster", Probe: probe, Explain: m.s.Clients.ExplainEtcd})
	return d, err
}

func (m *member) act(ctx context.Context, d decision, peers int) error {
	switch {
	case d.action == join:
		return m.admit(ctx, d.peer)
	case d.action == wait && peers == 0: // Nobody else could change that.
		return step.Fatal(d.why)
	}
	return d.why
}

// vote puts a promise on disk before any other node can see it.
func (m *member) vote(purpose string, b etcd.Ballot) (etcd.Ballot, error) {
	if b.Node == m.node.Name {
		b.ID = rand.Text()
	}
	m.s.State.Member.Vote = b
	m.s.State.Member.Purpose = purpose
	return b, m.s.Save()
}

// admit makes a cluster expect this node as a learner, which has no vote until it has all the data.
func (m *member) admit(ctx context.Context, via peerView) error {
	c, err := m.s.Clients.EtcdAt(via.Running.VoterAddresses(m.node.Address)...)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := m.makeRoom(ctx, c, *via.Running); err != nil {
		return err
	}
	if err := record.Admit(ctx, m.s, c); err != nil {
		return err
	}
	added, err := c.AddLearner(ctx, m.node.Address)
	if err != nil {
		return m.whyNotAdded(ctx, c, *via.Running, err)
	}
	if err := m.moveAside(); err != nil { // before the state can say that the data is the restored one
		return step.Fatal(err)
	}
	m.s.State.Restored = via.origin.Restored
	return m.permitFirstStart(m.initialCluster(added), "existing")
}

// makeRoom removes the member that this host was. Raft must not meet a member
// that has forgotten its log or its votes. Only the address decides: this host
// holds it and runs no etcd, so that member is dead, whatever its name.
func (m *member) makeRoom(ctx context.Context, c etcd.Client, current etcd.Cluster) error {
	for _, other := range current.Members {
		if other.Name == m.node.Name && !other.At(m.node.Address) {
			return step.Fatal(step.Advise(
				fmt.Errorf("etcd has a member %s at %s, and this node is at %s", other.Name, other.Address(), m.node.Address),
				"give this node another name, or run `nodeinstall remove %s` on a control plane", other.Name))
		}
	}
	if err := m.checkVersion(ctx, c, current); err != nil {
		return err
	}
	if old, listed := current.At(m.node.Address); listed {
		if err := c.Remove(ctx, old.ID); err != nil {
			return err
		}
	}
	return disarmDeparted(ctx, c)
}

// checkVersion refuses an etcd that is older than every member's, as the cluster's data has moved on.
func (m *member) checkVersion(ctx context.Context, c etcd.Client, current etcd.Cluster) error {
	mine := bundles.Version(m.s.Bundles.Contents(m.s.State.Etcd), "etcd")
	oldest := OldestVersion(ctx, c, current, m.node.Address)
	if !semver.IsValid(mine) || semver.Compare(semver.MajorMinor(mine), semver.MajorMinor(oldest)) >= 0 {
		return nil
	}
	tooOld := fmt.Errorf("the cluster runs etcd %s, and this node's bundle has %s", oldest, mine)
	if members, err := record.MembersKey.Get(ctx, c); err == nil && !members.Lists(m.node.Name) {
		return step.Fatal(step.Advise(tooOld, "run `nodeinstall reset` here; "+
			"finish the upgrade on the other nodes, then install this node with the new bundle"))
	}
	return step.Fatal(step.Advise(tooOld, // The upgrade would wait for this node.
		"run `nodeinstall reset` here, and `nodeinstall remove %s` on a control plane; "+
			"finish the upgrade, then install this node with the new bundle", m.node.Name))
}

// OldestVersion is that of the oldest other voter that answers, or "".
func OldestVersion(ctx context.Context, c etcd.Client, current etcd.Cluster, self string) string {
	var versions []string
	for _, voter := range current.Voters() {
		if voter.At(self) {
			continue
		}
		if status, err := c.Status(ctx, voter.Address()); err == nil {
			versions = append(versions, status.Version)
		}
	}
	semver.Sort(versions)
	return cmp.Or(versions...)
}

// whyNotAdded names the member for whose sake etcd refuses another.
func (m *member) whyNotAdded(ctx context.Context, c etcd.Client, current etcd.Cluster, refusal error) error {
	for _, other := range current.Members {
		name := m.node.NameAt(other.Address())
		switch {
		case other.At(m.node.Address):
		case other.Learner:
			return step.Advise(fmt.Errorf("etcd takes one new member at a time, and %s is joining", name),
				"if that lasts, %s", readiness.FixOrRemove(name))
		case c.Serves(ctx, other.Address()) != nil:
			return step.Advise(fmt.Errorf("etcd takes no new member while %s is down", name),
				"%s", readiness.FixOrRemove(name))
		}
	}
	return fmt.Errorf("%w; etcd takes a new member five seconds after the last", refusal)
}

func (m *member) initialCluster(current etcd.Cluster) string {
	var entries []string
	for _, other := range current.Members {
		name := cmp.Or(other.Name, etcd.FormatID(other.ID))
		if other.At(m.node.Address) {
			name = m.node.Name
		}
		entries = append(entries, name+"="+etcd.PeerURL(other.Address()))
	}
	return strings.Join(entries, ",")
}

// permitFirstStart lets etcd start once with no data. The token is never used again, so neither is the cluster ID.
func (m *member) permitFirstStart(members, clusterState string) error {
	if err := m.moveAside(); err != nil {
		return err
	}
	m.s.State.Member.Joining = true
	if err := m.s.Save(); err != nil {
		return err
	}
	environment := component.EtcdEnvironment(members, clusterState, rand.Text())
	return disk.Write(m.s.Host.Files, component.EtcdFirstStart, environment, 0o600)
}

func (m *member) moveAside() error {
	return MoveAside(m.s, m.node.Cluster)
}
