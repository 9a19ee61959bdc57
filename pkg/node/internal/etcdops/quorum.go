package etcdops

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// unusable says that a member cannot go on with the data that it has.
type unusable struct{ error }

func (u unusable) Unwrap() error { return u.error }

// QuorumStep waits until etcd serves this server, and records which cluster that is.
func QuorumStep(s *session.Session, n desired.Node, opts Options) step.Step {
	return step.Step{
		Name:  step.WaitPrefix + "etcd's quorum",
		Phase: "etcd",
		Check: step.Unless(s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			if n.Has(cluster.Etcd) {
				if err := c.Serves(ctx, n.Address); err != nil {
					return fmt.Errorf("etcd on this node: %w", err)
				}
			}
			current, err := ownCluster(ctx, s, n)
			if recorded := s.State.Member; err == nil && (recorded.Cluster != current.ID || recorded.Joining) {
				return errors.New("this node has not recorded its etcd cluster")
			}
			return err
		})),
		Apply: func(ctx context.Context) error {
			if n.Has(cluster.Etcd) {
				if err := newMember(s, n, opts).settle(ctx); err != nil {
					return err
				}
			}
			return enter(ctx, s, n)
		},
	}
}

// withOwn calls the cluster that this server belongs to. A member asks itself, as its peers may be in another.
func withOwn(
	ctx context.Context, s *session.Session, n desired.Node, do func(context.Context, etcd.Client) error,
) error {
	if !n.Has(cluster.Etcd) {
		return s.WithEtcd(do)(ctx)
	}
	c, err := s.Clients.EtcdAt(n.Address)
	if err != nil {
		return err
	}
	defer c.Close()
	return do(ctx, c)
}

func ownCluster(ctx context.Context, s *session.Session, n desired.Node) (current etcd.Cluster, err error) {
	err = withOwn(ctx, s, n, func(ctx context.Context, c etcd.Client) (err error) {
		current, err = c.Cluster(ctx)
		return err
	})
	return current, err
}

// enter is the last step before a server uses a cluster that it has not used before.
func enter(ctx context.Context, s *session.Session, n desired.Node) error {
	var current etcd.Cluster
	enters := func(ctx context.Context, c etcd.Client) (err error) {
		if current, err = c.Cluster(ctx); err != nil {
			return err
		}
		if err := recordOrigin(ctx, s, c, current.ID); err != nil {
			return err
		}
		if err := checkHistory(ctx, s, n, c, current.ID); err != nil || s.State.Installed {
			return err
		}
		return checkFormed(ctx, n, c, current)
	}
	err := s.Run.Until(ctx, step.Wait{For: "etcd's quorum", Explain: s.Clients.ExplainEtcd,
		Probe: func(ctx context.Context) error { return withOwn(ctx, s, n, enters) }})
	if err != nil {
		return err
	}
	s.State.Joined(current.ID)
	s.State.Unproven = slices.DeleteFunc(s.State.Unproven, func(name string) bool { return name == component.EtcdName })
	return s.Save()
}

// checkHistory keeps a control plane with no etcd of its own from serving a
// cluster that has nothing to do with its own.
func checkHistory(ctx context.Context, s *session.Session, n desired.Node, c etcd.Client, id string) error {
	own := s.State.Member.Cluster
	if n.Has(cluster.Etcd) || !s.State.Installed || own == "" || own == id {
		return nil
	}
	origin, err := record.OriginKey.Get(ctx, c)
	if err != nil || origin.Cluster == id {
		return err
	}
	return step.Advise(fmt.Errorf("this node belongs to etcd cluster %s, and the etcd nodes run a new one, %s", own, id),
		"to get the data back, %s; to join the new cluster, run `nodeinstall reset` here, then `nodeinstall up`",
		restoreEverywhere)
}

// checkFormed holds a new cluster's API back until a majority of the etcd nodes has its data.
func checkFormed(ctx context.Context, n desired.Node, c etcd.Client, current etcd.Cluster) error {
	listed := n.Cluster.With(cluster.Etcd)
	if len(current.Voters()) > len(listed)/2 {
		return nil
	}
	reports, err := record.Reports.All(ctx, c)
	if err != nil || len(reports) > 0 {
		return err
	}
	var absent []string
	for _, other := range listed {
		if m, is := current.At(other.Address); !is || m.Learner {
			absent = append(absent, other.Name)
		}
	}
	return step.Advise(fmt.Errorf("%d of the %d etcd nodes have joined", len(current.Voters()), len(listed)),
		"run `nodeinstall up BUNDLE --kit KITS` on %s", list(absent))
}

// settle waits until this member serves as a voter. If its data is unusable, it gets new data once.
func (m *member) settle(ctx context.Context) error {
	err := m.s.Run.Until(ctx, m.serving())
	fault, isUnusable := m.diagnose(err)
	if !isUnusable {
		return err
	}
	if !m.opts.Rejoin && m.s.State.WasMember() && !m.s.State.Member.Joining {
		return step.Advise(err, "run `nodeinstall repair` here")
	}
	if err := m.rejoin(ctx, fault); err != nil {
		return err
	}
	return m.s.Run.Until(ctx, m.serving())
}

// notTheData matches the crashes that new data would not cure.
var notTheData = regexp.MustCompile(
	`(?i)address already in use|cannot assign requested|no space left|flag provided but not|invalid value|` +
		`permission denied|read-only file|failed to verify flags`)

func (m *member) diagnose(err error) (fault string, isUnusable bool) {
	if u, is := errors.AsType[unusable](err); is {
		return u.Error(), true
	}
	crash, is := errors.AsType[*readiness.CrashLoop](err)
	// While a change is unproven, the change is the likelier cause.
	if !is || m.s.Changing() || notTheData.MatchString(crash.Log) {
		return "", false
	}
	return "etcd cannot start on its data: it is corrupt, or the member was removed (see `journalctl -u etcd`)", true
}

// rejoin replaces this member's data with the cluster's. Until the others are
// known to have a quorum the data stays where it is, for `etcd recover`.
func (m *member) rejoin(ctx context.Context, fault string) error {
	m.s.Out.Linef("[etcd] %s", fault)
	if !m.s.State.WasMember() { // It never served, so its data holds nothing.
		return m.startOver(ctx)
	}
	err := m.s.Run.Until(ctx, step.Wait{For: "a quorum of the other members", Probe: func(ctx context.Context) error {
		peers, err := survey(ctx, m.s, m.node)
		if err != nil {
			return err
		}
		d := decide(view{self: m.node.Name, peers: peers})
		switch {
		case len(peers) == 0:
			return step.Fatal(step.Advise(errors.New(fault), "%s", m.aloneAdvice()))
		case d.action != join && IsFenced(m.s):
			return replacementIsAway(peers)
		case d.action != join:
			return d.why
		}
		return m.spare(ctx, *d.peer.Running)
	}})
	if err != nil {
		return err
	}
	return m.startOver(ctx)
}

// aloneAdvice is for the only member, when it crashes. A flag could be the cause too, and that costs no data to mend.
func (m *member) aloneAdvice() string {
	advice := "there is no other member, so " + restoreOrReset
	if len(m.node.Cluster.Etcd.ExtraArgs) > 0 {
		advice += "; " + rollout.IfASetting
	}
	return advice
}

// spare says why a cluster would lose its quorum with this member.
func (m *member) spare(ctx context.Context, current etcd.Cluster) error {
	c, err := m.s.Clients.Etcd()
	if err != nil {
		return err
	}
	voters := current.Voters()
	down := readiness.Down(ctx, voters, func(v etcd.Member) error {
		if v.At(m.node.Address) {
			return errors.New("it is leaving")
		}
		return c.Serves(ctx, v.Address())
	})
	if len(voters)-len(down) > len(voters)/2 {
		return nil
	}
	return step.Advise(errors.New("the other members have no quorum without this one"),
		"start the members that are down; failing that, %s", restoreOrReset)
}

func (m *member) startOver(ctx context.Context) error {
	if err := m.stop(ctx); err != nil {
		return err
	}
	if err := m.moveAside(); err != nil {
		return err
	}
	if err := m.join(ctx); err != nil {
		return err
	}
	return rollout.Restart(ctx, m.s, m.node, m.unit)
}

// doubtAfter is how long a member may take to serve before its peers are asked why it does not.
const doubtAfter = 5 * time.Second

func (m *member) serving() step.Wait {
	start := time.Now()
	probe := m.s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		own := askSelf(ctx, m.s, m.node)
		if own != nil {
			if self, listed := own.At(m.node.Address); listed && self.Learner {
				return m.promote(ctx, *own, self)
			}
		}
		err := c.Serves(ctx, m.node.Address)
		if err == nil || own == nil || time.Since(start) < doubtAfter {
			return err
		}
		return m.whyNoQuorum(ctx, *own, err)
	})
	w := step.Wait{For: "etcd's quorum", Probe: probe, Explain: m.s.Clients.ExplainEtcd}
	return readiness.Watching(m.s, w, config.Etcd)
}

// promote fails until the learner has caught up, and once more after it has succeeded.
func (m *member) promote(ctx context.Context, own etcd.Cluster, self etcd.Member) error {
	c, err := m.s.Clients.EtcdAt(own.VoterAddresses()...)
	if err != nil {
		return err
	}
	defer c.Close()
	if current, err := c.Cluster(ctx); err != nil || current.ID != own.ID {
		return m.whyNoQuorum(ctx, own, etcd.ErrNoQuorum)
	}
	if err := c.Promote(ctx, self.ID); err != nil {
		return fmt.Errorf("this member is still a learner: %w", err)
	}
	return errors.New("this member has just been promoted")
}

func (m *member) whyNoQuorum(ctx context.Context, own etcd.Cluster, cause error) error {
	// A kill just after etcd has made its log leaves it so for good.
	if len(own.Members) == 0 && (m.s.State.Member.Joining || !m.s.State.WasMember()) {
		return step.Fatal(unusable{errors.New("etcd's first start was cut short, and its member list is empty")})
	}
	peers, err := survey(ctx, m.s, m.node)
	if err != nil {
		return err
	}
	if err := otherCluster(m.node.Name, own.ID, false, m.s.State.Member, peers); err != nil {
		return step.Fatal(err)
	}
	if slices.ContainsFunc(peers, func(p peerView) bool { return p.quorum }) {
		return errors.New("the other members have a quorum, and this one has not caught up with them")
	}
	survivor := m.node.Name
	if self, _ := own.At(m.node.Address); self.Learner && len(own.Voters()) > 0 {
		survivor = m.node.NameAt(own.Voters()[0].Address())
	}
	return step.Advise(cause, "%s", lostQuorum(survivor))
}

// otherCluster says what to do if a peer serves another cluster than this
// member's. The member gives way by itself only to a cluster that an operator
// has restored or recovered in place of its own.
func otherCluster(self, id string, hasQuorum bool, recorded state.Member, peers []peerView) error {
	for _, p := range peers {
		if !p.quorum || p.Running.ID == id {
			continue
		}
		cause := fmt.Errorf("%s has the data of etcd cluster %s, and %s serves cluster %s", self, id, p.name, p.Running.ID)
		rebuilt := p.origin.Cluster != "" && p.Running.ID != recorded.Former
		switch {
		case rebuilt && (p.origin.Replaces == id || !hasQuorum), recorded.Joining && !hasQuorum:
			return unusable{fmt.Errorf("%w, which has replaced it", cause)}
		case hasQuorum && p.Running.ID == recorded.Former:
			return step.Advise(cause, "run `nodeinstall repair` on %s", p.name)
		}
		return step.Advise(cause, "to keep the data of %[2]s, run `nodeinstall reset` on %[1]s, then `nodeinstall up`; "+
			"to keep that of %[1]s, reset %[2]s and its fellow members, and run `nodeinstall etcd recover` on %[1]s",
			self, p.name)
	}
	return nil
}
