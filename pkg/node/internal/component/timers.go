package component

import (
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// timer runs nodeinstall with some arguments, at a random time up to spread after calendar.
type timer struct {
	name, description, calendar, spread string
	args                                []string
	rerun                               bool
}

func timers(n desired.Node) List {
	var list List
	if n.IsServer() {
		list = append(list, timer{
			name:        config.RenewTimer,
			description: "Renew certificates that near their end",
			calendar:    "daily",
			spread:      "6h",
			args:        []string{"certs", "renew", "--due"},
		}.component())
	}
	if schedule := n.Cluster.Etcd.Backups.Schedule; n.Has(cluster.Etcd) && schedule != "never" {
		list = append(list, timer{
			name:        config.BackupTimer,
			description: "Back up etcd",
			calendar:    schedule,
			spread:      "30m",
			args:        []string{"etcd", "backup"},
			rerun:       true,
		}.component())
	}
	return list
}

func (t timer) job() string { return strings.TrimSuffix(t.name, ".timer") + ".service" }

func (t timer) component() Component {
	return Component{Name: t.name, Stage: Daemon, Unit: t.name, Files: fixed(t.files), Job: Job{t.job(), t.rerun}}
}

func (t timer) files() []ledger.File {
	description := "Description=" + t.description
	command := "ExecStart=" + systemd.CommandLine(append([]string{installer}, t.args...)...)
	job := unitFile(t.job(), nil,
		systemd.Section{Name: "Unit", Lines: []string{description, "After=" + config.Etcd}},
		systemd.Section{Name: "Service", Lines: []string{"Type=oneshot", command, NoProxy}})
	schedule := []string{"OnCalendar=" + t.calendar, "RandomizedDelaySec=" + t.spread, "Persistent=true"}
	files := enabled(t.name, "timers.target",
		systemd.Section{Name: "Unit", Lines: []string{description}},
		systemd.Section{Name: "Timer", Lines: schedule})
	return append(files, job)
}
