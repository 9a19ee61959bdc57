package etcdops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// disarmDeparted clears the alarms of members that have left, which would block writes for good.
func disarmDeparted(ctx context.Context, c etcd.Client) error {
	current, err := c.Cluster(ctx)
	if err != nil {
		return err
	}
	return disarm(ctx, c, func(a etcd.Alarm) bool {
		return !slices.ContainsFunc(current.Members, func(m etcd.Member) bool { return m.ID == a.Member }) &&
			(a.Member != 0 || len(current.Members) == 1)
	})
}

func disarm(ctx context.Context, c etcd.Client, which func(etcd.Alarm) bool) error {
	alarms, err := c.Alarms(ctx)
	if err != nil {
		return err
	}
	for _, a := range alarms {
		if !which(a) {
			continue
		}
		if err := c.Disarm(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func isNoSpace(a etcd.Alarm) bool { return a.Kind == etcd.NoSpace }

// IsFull reports whether etcd is known to refuse writes for lack of space.
func IsFull(ctx context.Context, s *session.Session) bool {
	c, err := s.Clients.Etcd()
	if err != nil {
		return false
	}
	alarms, _ := c.Alarms(ctx) // With no answer, it is not known.
	return slices.ContainsFunc(alarms, isNoSpace)
}

const raiseQuota = "set a higher quota-backend-bytes in etcd.extraArgs, rerun `nodeinstall site create`, " +
	"and run `nodeinstall up BUNDLE --kit KITS` on every etcd node"

// hasRoom says which member's database has reached its quota. One that does not answer raises its own alarm later.
func hasRoom(ctx context.Context, c etcd.Client) error {
	current, err := c.Cluster(ctx)
	if err != nil {
		return err
	}
	for _, m := range current.Voters() {
		status, statusErr := c.Status(ctx, m.Address())
		quota, quotaErr := c.Quota(ctx, m.Address())
		// etcd refuses the write that would cross the quota, so a full database is just under it.
		if statusErr == nil && quotaErr == nil && quota > 0 && status.Size > quota/10*9 {
			return fmt.Errorf("the database on %s takes %s of its quota of %s", m.Name, ui.Size(status.Size), ui.Size(quota))
		}
	}
	return nil
}

// AlarmsStep lets etcd take writes again once the cause of an alarm is gone.
// With patient, it waits for the other members to raise their quota.
func AlarmsStep(s *session.Session, patient bool) step.Step {
	return step.Step{
		Name:  "clear etcd's alarms",
		Phase: "etcd",
		Check: step.Unless(s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			if alarms, _ := c.Alarms(ctx); len(alarms) > 0 {
				return fmt.Errorf("the alarm %s is raised", alarms[0].Kind)
			}
			return nil
		})),
		Apply: func(ctx context.Context) error {
			return s.UntilEtcd(ctx, "etcd to have room", func(ctx context.Context, c etcd.Client) error {
				return clearAlarms(ctx, c, patient)
			})
		},
	}
}

func clearAlarms(ctx context.Context, c etcd.Client, patient bool) error {
	if err := disarmDeparted(ctx, c); err != nil {
		return err
	}
	alarms, err := c.Alarms(ctx)
	if err != nil || len(alarms) == 0 {
		return err
	}
	if !slices.ContainsFunc(alarms, isNoSpace) {
		return step.Fatal(step.Advise(errors.New("etcd refuses requests (alarm CORRUPT)"), "run `nodeinstall etcd status`"))
	}
	if err := hasRoom(ctx, c); err != nil {
		err = step.Advise(fmt.Errorf("%s: %w", etcd.ErrFull.Error(), err), session.Defrag)
		if patient {
			return err
		}
		return step.Fatal(err)
	}
	return disarm(ctx, c, isNoSpace)
}

// Defragment drops etcd's old revisions, shrinks each member's file in turn, and lets etcd take writes again.
func Defragment(ctx context.Context, s *session.Session) error {
	r, err := session.Ask(ctx, s, "etcd's members", inspectForDefragment)
	if err != nil {
		return err
	}
	members := r.serving()
	// The leader goes last, so that the others are ready to take over.
	slices.SortStableFunc(members, func(a, b *MemberStatus) int {
		return strings.Compare(strconv.FormatBool(a.Leader), strconv.FormatBool(b.Leader))
	})
	byRevision := func(a, b *MemberStatus) int { return cmp.Compare(a.Revision, b.Revision) }
	revision := slices.MinFunc(members, byRevision).Revision
	var steps []step.Step
	for _, m := range members {
		steps = append(steps, defragmentStep(s, m, revision))
	}
	return s.Run.Run(ctx, append(steps, step.Step{
		Name:  "clear the alarm NOSPACE",
		Phase: "etcd",
		Check: func(context.Context) []step.Change {
			if !r.full() {
				return nil
			}
			return []step.Change{{What: etcd.ErrFull.Error()}}
		},
		Apply: s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			if err := hasRoom(ctx, c); err != nil {
				return step.Advise(fmt.Errorf("etcd is still full of live data: %w", err), raiseQuota)
			}
			return disarm(ctx, c, isNoSpace)
		}),
	})...)
}

// inspectForDefragment wants every member up, as none serves while it is defragmented.
// A full etcd serves no writes anyway.
func inspectForDefragment(ctx context.Context, s *session.Session) (*Report, error) {
	r := Inspect(ctx, s)
	if serving := len(r.serving()); serving == 0 || serving < len(r.Members) && !r.full() {
		return r, r.Err()
	}
	return r, nil
}

func (r *Report) full() bool {
	return slices.ContainsFunc(r.Problems, func(p step.Change) bool { return p.Next == session.Defrag })
}

func defragmentStep(s *session.Session, m *MemberStatus, revision int64) step.Step {
	return step.Step{
		Name:  "compact and defragment " + m.Name,
		Phase: "etcd",
		Check: func(context.Context) []step.Change {
			return []step.Change{{What: fmt.Sprintf("its database takes %s", ui.Size(m.Size))}}
		},
		Apply: func(ctx context.Context) error {
			return rollout.Pause(ctx, s, "defragment "+m.Name, func(ctx context.Context, c etcd.Client) error {
				return defragment(ctx, s, c, m, revision)
			})
		},
	}
}

func defragment(ctx context.Context, s *session.Session, c etcd.Client, m *MemberStatus, revision int64) error {
	bounded, cancel := context.WithTimeout(ctx, s.Run.Timeout)
	defer cancel()
	if err := c.Compact(bounded, m.Address, revision); err != nil {
		return err
	}
	if err := c.Defragment(bounded, m.Address); err != nil {
		return err
	}
	return s.UntilEtcd(ctx, "etcd on "+m.Name, func(ctx context.Context, c etcd.Client) error {
		return c.Serves(ctx, m.Address)
	})
}
