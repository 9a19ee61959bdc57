package health

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

func TestRepairIsAdvisedOnlyWhereItCanHelp(t *testing.T) {
	plain := []step.Change{{What: "it is not running"}}
	advised := []step.Change{{Next: "start cp2"}, {Next: "start cp2"}}
	for name, c := range map[string]struct {
		condition    Condition
		resume       string
		away, server bool
		want         string
	}{
		"healthy":                   {},
		"drift":                     {condition: Condition{Drift: plain}, want: repair},
		"a peer is down":            {condition: Condition{Health: advised}, want: "start cp2"},
		"both":                      {condition: Condition{Drift: plain, Health: advised}, want: "start cp2\n" + repair},
		"no answer is not health":   {condition: Condition{Unknown: []step.Change{{Unknown: true}}}, want: askAgain},
		"an unfinished operation":   {condition: Condition{Drift: plain}, resume: "go on", want: "go on"},
		"a worker with no cluster":  {condition: Condition{Health: plain}, away: true, want: readiness.AskAControlPlane},
		"a worker that has drifted": {condition: Condition{Drift: plain}, away: true, want: repair},
		"a server with no quorum": {
			condition: Condition{Drift: plain, Health: advised}, away: true, server: true, want: "start cp2",
		},
	} {
		expect.Equal(t, name, c.want, c.condition.advise(c.resume, c.away, c.server))
	}
}

func TestAnUnfinishedOperationNamesItsCommand(t *testing.T) {
	for want, st := range map[string]state.State{
		"`nodeinstall up BUNDLE":             {},
		"`nodeinstall upgrade BUNDLE`":       {Installed: true, Target: "v2"},
		"`nodeinstall upgrade --abort` here": {Installed: true, Target: "v2", Report: turns.Report{Aborted: "v2"}},
		"go back to the previous kit":        {Installed: true, Trying: 2},
	} {
		if what, next := unfinished(&st); what == "" || !strings.Contains(next, want) {
			t.Errorf("got %q and %q, want %q", what, next, want)
		}
	}
	what, next := unfinished(&state.State{Installed: true, Report: turns.Report{Aborted: "v2"}})
	expect.Equal(t, "after an abort", "", what+next)
}

type stubUnits struct {
	host.Units
	dropIns map[string][]string
}

func (u stubUnits) State(_ context.Context, unit string) (systemd.State, error) {
	return systemd.State{DropIns: u.dropIns[unit]}, nil
}

func TestADropInThatReplacesACommandIsDrift(t *testing.T) {
	worker := desired.Node{Node: config.Node{
		Cluster: &cluster.Cluster{},
		Node:    cluster.Node{Roles: []cluster.Role{cluster.Worker}},
	}}
	for text, want := range map[string]int{
		"[Service]\nExecStart=\nExecStart=/usr/bin/kubelet\n":    1,
		"[Service]\n  ExecStart = /usr/bin/kubelet\n":            1,
		"[Service]\nExecStartPre=/bin/true\n#ExecStart=/bin/x\n": 0,
	} {
		file := filepath.Join(t.TempDir(), "10-site.conf")
		must(0, os.WriteFile(file, []byte(text), 0o600))
		h := host.Host{Files: disk.Local(), Units: stubUnits{dropIns: map[string][]string{config.Kubelet: {file}}}}
		expect.Equal(t, text, want, len(overrides(t.Context(), session.Blank(h, session.Options{}), worker)))
	}
}
