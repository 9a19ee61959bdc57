package events

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const title = "events cluster"

// Inspect returns the members that do not serve, and says which nodes' kits a change is waiting for.
func Inspect(ctx context.Context, s *session.Session) (problems []step.Change, notes []string) {
	if !Involves(s) {
		return nil, nil
	}
	v, err := read(ctx, s)
	if err != nil {
		unknown := step.ChangeOf(err)
		unknown.Step = title
		return []step.Change{unknown}, nil
	}
	wanted := s.Kit.Cluster.Etcd.SeparateEvents
	if !wanted && len(v.Users) == 0 {
		return nil, nil
	}
	for _, m := range v.down(ctx) {
		problem := step.Change{Step: title, What: "its member on " + m.Name + " does not serve"}
		problem.Next = readiness.FixOrRemove(m.Name)
		if m.Name == s.Kit.Node.Name {
			problem.Next = fmt.Sprintf("run `nodeinstall repair` here; if that does not help, see `journalctl -u %s`, "+
				"and whether TCP %s is open between the etcd nodes", config.EtcdEvents, etcd.EventsPeerPort)
		}
		problems = append(problems, problem)
	}
	var absent []string
	for _, voter := range v.absent(v.main) {
		absent = append(absent, s.Node().NameAt(voter.Address()))
	}
	switch {
	case !wanted:
		notes = append(notes, "the events cluster runs until these nodes have a kit without etcd.separateEvents: "+
			strings.Join(v.Users, ", "))
	case len(absent) > 0:
		notes = append(notes, "the events cluster is not complete until these nodes have a kit with etcd.separateEvents: "+
			strings.Join(absent, ", "))
	}
	return problems, notes
}

// Tests returns the test of `check`, on a node that has a part in the events cluster.
func Tests(s *session.Session) []step.Wait {
	if !Involves(s) {
		return nil
	}
	return []step.Wait{{For: title, Probe: func(ctx context.Context) error {
		problems, _ := Inspect(ctx, s)
		return step.Err(problems)
	}}}
}
