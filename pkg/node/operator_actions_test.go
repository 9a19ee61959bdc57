package node

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// command returns the action of a printed command.
func (a *reader) command(command string, machines []*fake.Machine, relabel bool) action {
	line, isOurs := strings.CutPrefix(command, "nodeinstall ")
	return func() []outcome {
		switch {
		case !isOurs || strings.HasPrefix(line, "site "): // The phrase before it has edited the site.
			return nil
		case strings.HasPrefix(line, "certs rotate-ca --site"):
			a.site = a.site.rotate()
			return nil
		case relabel:
			a.restores++
		}
		return a.runAdvised(line, machines)
	}
}

var clustersBundle = regexp.MustCompile(`the cluster runs another bundle: (\S+)`)

// runAdvised fills in a command as its context says, and runs it on those of some machines that exist.
func (a *reader) runAdvised(line string, machines []*fake.Machine) []outcome {
	if m := clustersBundle.FindStringSubmatch(a.from.complaint()); m != nil {
		a.bundle = m[1]
	}
	if strings.Contains(a.from.complaint(), "with --kit to change settings") && a.site.quota > 0 {
		a.correctsKits = true // The kits are what the operator came to apply.
	}
	if strings.HasPrefix(line, "upgrade") { // The nodes take turns, so each needs it.
		machines = a.machines()
	}
	var list []order
	for _, m := range machines {
		if a.has(m) {
			list = append(list, order{machine: m, line: a.complete(line, m)})
		}
	}
	return a.start(list...)
}

func (a *reader) complete(line string, m *fake.Machine) string {
	switch words := strings.Fields(line); {
	case line == "up" || line == "up BUNDLE":
		line = "up BUNDLE --kit KITS"
	case line == "upgrade" || line == "upgrade BUNDLE":
		line = "upgrade " + cmp.Or(a.target, a.bundle)
		if a.correctsKits {
			line += " --kit KITS"
		}
	case line == "etcd restore BACKUP":
		line = a.restoreLine(m)
	case line == "etcd backup -o FILE":
		line = "etcd backup"
	case words[0] == "up" && words[1] != "BUNDLE": // The same command, on a machine that may have another bundle.
		line = strings.Replace(line, words[1], "BUNDLE", 1)
	}
	return strings.Replace(line, "BUNDLE", a.bundleFor(m), 1)
}

// bundleFor returns the bundle that a machine has, or else the cluster's.
func (r *rig) bundleFor(m *fake.Machine) string { return cmp.Or(bundleOn(m), r.bundle) }

// restoreLine is the command that restores the operator's backup on a machine, whether it is a node or not.
func (r *rig) restoreLine(m *fake.Machine) string {
	line := fmt.Sprintf("etcd restore BACKUP --label %d", r.restores)
	if m.Text(session.KitFile) == "" || bundleOn(m) == "" {
		line += " --kit KITS --bundle " + r.bundle
	}
	return line
}

// phrase returns the action of advice that is not a command.
func (a *reader) phrase(phrase, where string) action {
	again := a.from.line
	if strings.HasPrefix(again, "etcd restore") {
		again = "etcd restore BACKUP"
	}
	machines := []*fake.Machine{a.here}
	if where != "" { // A command that waits for others must run while they do.
		others := slices.DeleteFunc(slices.Clone(a.places(where)), func(m *fake.Machine) bool { return m == a.here })
		machines = append(machines, others...)
	}
	return func() []outcome {
		switch phrase {
		case "correct cluster.yaml":
			a.correctSettings()
		case "and its fellow members":
			unasked := func(m *fake.Machine) bool { return m.StoredData(etcdDir).Birth == a.guard.unasked }
			return a.runAll("reset", slices.DeleteFunc(a.machines(), func(m *fake.Machine) bool { return !unasked(m) })...)
		case "correct the bundle":
			a.bundle = corrected(a.bundle)
		case "run the command with the new kits":
			return a.runAdvised(withKits(again), machines)
		case "fix that":
			return a.fixSystemPods()
		case "give a new host its address":
			return a.runAdvised(again, append(a.replaceHardware(), a.here))
		case "fix the cause":
			a.fixUpgrade()
		case "finish the upgrade on the other nodes":
			a.fixUpgrade()
			return a.runAdvised("upgrade", nil)
		case "set a higher quota-backend-bytes":
			a.editSite(func(f *clusterFile) { f.quota++ })
		case "reset the nodes, and restore", "reset the nodes and restore":
			return a.restoreOnResetNodes()
		default:
			return a.runAdvised(again, machines)
		}
		return nil
	}
}

func withKits(line string) string {
	if strings.Contains(line, "--kit") {
		return line
	}
	return line + " --kit KITS"
}

// fixSystemPods acts on the one cause that a wait shows and the operator can mend: a pod that crashes on a flag.
func (a *reader) fixSystemPods() []outcome {
	if !strings.Contains(a.from.complaint(), "is crash-looping") {
		return nil
	}
	a.correctSettings()
	return a.runAdvised("up", a.machines(cluster.ControlPlane))
}

// replaceHardware returns the machines that the advice names, with new ones in place of those that were destroyed.
func (a *reader) replaceHardware() []*fake.Machine {
	for _, m := range a.named {
		if i := slices.Index(a.gone, m); i >= 0 && a.isListed(m) {
			a.gone = slices.Delete(a.gone, i, i+1)
			a.reimage(m)
		}
	}
	return slices.DeleteFunc(slices.Clone(a.named), func(m *fake.Machine) bool { return m == a.here })
}

// fixUpgrade brings a corrected bundle, and corrected kits if the settings are at fault.
func (r *rig) fixUpgrade() {
	r.target = corrected(r.target)
	if s := r.site.setting; s.isBad() || s.flag == oldFlag {
		r.correctSettings()
		r.correctsKits = true
	}
}

func (a *reader) restoreOnResetNodes() []outcome {
	a.runAll("reset", a.machines()...)
	a.bundle = a.backupBundle
	a.target = ""
	return a.runAdvised("etcd restore BACKUP", a.machines(cluster.Etcd))
}
