package etcdops

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func (r *Report) judgeMembers(n desired.Node) {
	for _, m := range r.Members {
		switch {
		case m.Error == "":
		case m.Address == n.Address:
			r.addf("", "etcd on %s: %s", m.Name, m.Error)
		default:
			r.addf(readiness.FixOrRemove(m.Name), "etcd on %s: %s", m.Name, m.Error)
		}
	}
	for _, listed := range n.Cluster.With(cluster.Etcd) {
		switch {
		case slices.ContainsFunc(r.Members, func(m MemberStatus) bool { return m.Address == listed.Address }):
		case listed.Name == n.Name:
			r.addf("", "%s is not a member of etcd", listed.Name)
		default:
			r.addf(readiness.FixOrRemove(listed.Name), "%s has the role etcd, and is not a member", listed.Name)
		}
	}
}

// judgeSpace finds a database that the next write will fill. No alarm says so after the member that raised it has left.
func (r *Report) judgeSpace() {
	for _, m := range r.Members {
		if m.Quota > 0 && m.Size > m.Quota/100*99 {
			r.addf(session.Defrag, "the database on %s takes %s of its quota of %s", m.Name, ui.Size(m.Size), ui.Size(m.Quota))
		}
	}
}

func (r *Report) judgeAlarms(self string, alarms []etcd.Alarm) {
	if slices.ContainsFunc(alarms, func(a etcd.Alarm) bool { return a.Kind == etcd.NoSpace }) {
		r.addf(session.Defrag, "%v", etcd.ErrFull)
	}
	for _, a := range alarms {
		if a.Kind != etcd.Corrupt {
			continue
		}
		r.Suspect = true
		i := slices.IndexFunc(r.Members, func(m MemberStatus) bool { return m.ID == etcd.FormatID(a.Member) })
		switch {
		case i >= 0:
			r.blame(self, r.Members[i].Name, "etcd has found the data on "+r.Members[i].Name+" corrupt (alarm CORRUPT)")
		case a.Member == 0:
			r.addf(restoreEverywhere, "etcd has found its data corrupt, and cannot tell on which member (alarm CORRUPT)")
		default:
			r.addf("run `nodeinstall repair` on an etcd member", "the alarm CORRUPT of a former member is still raised")
		}
	}
}

func (r *Report) blame(self, member, fault string) {
	r.addf("run `nodeinstall repair` on "+member, "%s", fault)
	if member == self {
		r.ownFault = fault
	}
}

// judgeHashes takes the data that a majority of all members holds for the right data.
func (r *Report) judgeHashes(self string) {
	holders := map[string]int{}
	for _, m := range r.serving() {
		holders[m.Hash]++
	}
	if len(holders) < 2 {
		return
	}
	r.Suspect = true
	for hash, count := range holders {
		if count <= len(r.Members)/2 {
			continue
		}
		for _, m := range r.serving() {
			if m.Hash != hash {
				r.blame(self, m.Name, fmt.Sprintf("the data on %s differs from the other members': "+
					"its hash at revision %d is %s, and theirs is %s", m.Name, r.HashRevision, m.Hash, hash))
			}
		}
		return
	}
	r.addf("run `nodeinstall etcd backup -o FILE` on the member to keep, then "+restoreEverywhere,
		"the members' data differs at revision %d, and no majority agrees", r.HashRevision)
}

// RepairStep replaces this member's data if it is the wrong one, though the member runs.
func RepairStep(s *session.Session, n desired.Node) step.Step {
	var fault string
	return step.Step{
		Name:  "replace etcd's data on this member",
		Phase: "etcd",
		Check: func(ctx context.Context) []step.Change {
			if fault = Inspect(ctx, s).ownFault; fault == "" {
				return nil
			}
			return []step.Change{{What: fault}}
		},
		Apply: func(ctx context.Context) error {
			m := newMember(s, n, Options{})
			if err := m.rejoin(ctx, fault); err != nil {
				return err
			}
			if err := m.settle(ctx); err != nil {
				return err
			}
			if err := enter(ctx, s, n); err != nil {
				return err
			}
			return rollout.StopControlPlane(ctx, s) // Its caches hold the wrong data. The plan starts it again.
		},
	}
}
