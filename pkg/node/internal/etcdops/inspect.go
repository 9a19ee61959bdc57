package etcdops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// MemberStatus is one member's condition. Error says why it does not serve.
type MemberStatus struct {
	Name     string `json:"name"`
	Address  string `json:"address"`
	ID       string `json:"id"`
	Learner  bool   `json:"learner"`
	Leader   bool   `json:"leader"`
	Version  string `json:"version,omitempty"`
	Revision int64  `json:"revision"`
	// Size is that of its database file in bytes, and InUse what a defragmentation would leave.
	Size  int64 `json:"sizeBytes"`
	InUse int64 `json:"inUseBytes"`
	Quota int64 `json:"quotaBytes"`
	// Hash sums its keys at the report's HashRevision.
	Hash   string   `json:"hash,omitempty"`
	Alarms []string `json:"alarms,omitempty"`
	Error  string   `json:"error,omitempty"`

	compacted int64
}

// Report is etcd's condition, as one server sees it.
type Report struct {
	Cluster      string         `json:"cluster"`
	HashRevision int64          `json:"hashRevision"`
	Members      []MemberStatus `json:"members"`
	// Problems is empty if etcd is healthy.
	Problems []step.Change `json:"problems"`

	// Suspect is true if the members' data may be wrong, and ownFault says why this member's is the one to replace.
	Suspect  bool `json:"-"`
	ownFault string
}

func (r *Report) addf(next, format string, args ...any) {
	r.Problems = append(r.Problems, step.Change{Step: "etcd", What: fmt.Sprintf(format, args...), Next: next})
}

func (r *Report) add(err error) {
	problem := step.ChangeOf(err)
	problem.Step = "etcd"
	r.Problems = append(r.Problems, problem)
}

// Err words the problems, each with its next command. It is nil if there are none.
func (r *Report) Err() error {
	problems := slices.Clone(r.Problems)
	for i, p := range problems {
		problems[i].Next = cmp.Or(p.Next, "run `nodeinstall repair` here")
	}
	return step.Err(problems)
}

// Inspect asks every member, and compares their data. It changes nothing.
func Inspect(ctx context.Context, s *session.Session) *Report {
	n := s.Node()
	r := &Report{Members: []MemberStatus{}, Problems: []step.Change{}}
	peers, err := survey(ctx, s, n)
	if err != nil {
		r.add(step.Unknown(err))
		return r
	}
	address, serves := r.vantage(ctx, s, n, peers)
	if !serves {
		return r
	}
	c, err := s.Clients.EtcdAt(address)
	if err == nil {
		defer c.Close()
		err = r.describe(ctx, c, n)
	}
	if err != nil {
		r.Suspect = true
		r.add(step.Unknown(err))
	}
	return r
}

// vantage picks a member that serves, this node's own if it can, and reports what stands in the way.
func (r *Report) vantage(ctx context.Context, s *session.Session, n desired.Node, peers []peerView) (string, bool) {
	own := askSelf(ctx, s, n)
	if own == nil && n.Has(cluster.Etcd) && IsFenced(s) {
		r.addf("run `nodeinstall repair` on "+n.Name, "%s", fenceReason(s))
	}
	if n.Has(cluster.Etcd) && own != nil {
		_, err := ownCluster(ctx, s, n)
		if other := otherCluster(n.Name, own.ID, err == nil, s.State.Member, peers); other != nil {
			r.Suspect = true
			if _, is := errors.AsType[unusable](other); is {
				r.ownFault = other.Error()
				other = step.Advise(other, "run `nodeinstall repair` on %s", n.Name)
			}
			r.add(other)
		}
		if err == nil {
			return n.Address, true
		}
		// Having data, it is the first choice for a recovery, unless it never finished joining.
		if self, listed := own.At(n.Address); listed && !self.Learner {
			peers = slices.Insert(peers, 0, peerView{name: n.Name, Answer: etcd.Answer{Running: own}})
		}
	}
	d := decide(view{self: n.Name, peers: peers})
	switch {
	case d.action == join:
		return n.Cluster.Nodes[slices.IndexFunc(n.Cluster.Nodes, membership.Named(d.peer.name))].Address, true
	case n.Has(cluster.Etcd) && own == nil && HasData(s):
		r.addf("run `nodeinstall repair` on "+n.Name, "etcd has no quorum, and does not run on %s", n.Name)
	default:
		r.add(d.why)
	}
	return "", false
}

func (r *Report) describe(ctx context.Context, c etcd.Client, n desired.Node) error {
	current, err := c.Cluster(ctx)
	if err != nil {
		return err
	}
	alarms, err := c.Alarms(ctx)
	if err != nil {
		return err
	}
	r.Cluster = current.ID
	r.Members = make([]MemberStatus, len(current.Members))
	_ = parallel.Each(ctx, len(current.Members), current.Members, func(i int, m etcd.Member) error {
		r.Members[i] = describeMember(ctx, c, n, m, alarms)
		return nil
	})
	slices.SortFunc(r.Members, func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	r.judgeMembers(n)
	r.judgeAlarms(n.Name, alarms)
	r.judgeSpace()
	// A compaction may come between two members' hashes.
	for range 3 {
		if err = r.hash(ctx, c); err == nil {
			r.judgeHashes(n.Name)
			break
		}
	}
	return err
}

func describeMember(
	ctx context.Context, c etcd.Client, n desired.Node, m etcd.Member, alarms []etcd.Alarm,
) MemberStatus {
	described := MemberStatus{
		Name:    cmp.Or(m.Name, n.NameAt(m.Address())),
		Address: m.Address(),
		ID:      etcd.FormatID(m.ID),
		Learner: m.Learner,
	}
	for _, a := range alarms {
		if a.Member == m.ID {
			described.Alarms = append(described.Alarms, a.Kind)
		}
	}
	if m.Learner {
		described.Error = "it is a learner, and has not finished joining"
		return described
	}
	err := c.Serves(ctx, m.Address())
	var status etcd.Status
	if err == nil {
		status, err = c.Status(ctx, m.Address())
	}
	if err != nil {
		described.Error = err.Error()
		return described
	}
	described.Leader = status.Leader
	described.Version = status.Version
	described.Revision = status.Revision
	described.Size = status.Size
	described.InUse = status.InUse
	described.Quota, _ = c.Quota(ctx, m.Address()) // It is only shown.
	return described
}

func (r *Report) serving() []*MemberStatus {
	var members []*MemberStatus
	for i := range r.Members {
		if r.Members[i].Error == "" {
			members = append(members, &r.Members[i])
		}
	}
	return members
}

// hash sums every member's keys up to the newest revision that all have reached.
func (r *Report) hash(ctx context.Context, c etcd.Client) error {
	members := r.serving()
	if len(members) == 0 {
		return nil
	}
	r.HashRevision = math.MaxInt64
	for _, m := range members {
		status, err := c.Status(ctx, m.Address)
		if err != nil {
			return err
		}
		r.HashRevision = min(r.HashRevision, status.Revision)
	}
	err := parallel.Each(ctx, len(members), members, func(_ int, m *MemberStatus) error {
		hash, err := c.Hash(ctx, m.Address, r.HashRevision)
		m.Hash = fmt.Sprintf("%08x", hash.Sum)
		m.compacted = hash.Compacted
		return err
	})
	if err != nil {
		return fmt.Errorf("could not compare the members' data: %w", err)
	}
	if slices.ContainsFunc(members, func(m *MemberStatus) bool { return m.compacted != members[0].compacted }) {
		return step.Advise(errors.New("could not compare the members' data, as they are compacted to different revisions"),
			"%s, then `nodeinstall etcd status`", session.Defrag)
	}
	return nil
}
