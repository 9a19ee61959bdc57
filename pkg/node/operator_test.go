package node

import (
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	// patience is how many times the operator goes round the nodes.
	patience = 10
	// maxChain is how many failures in a row the operator follows before asking `status` again.
	maxChain = 4
)

// heal starts what can be started, and then does only what `status` and the failing commands print.
func (r *rig) heal() {
	r.t.Helper()
	r.logf("the operator mends the network, starts the machines, and follows the advice")
	r.world.Partition()
	for _, m := range r.world.Machines() {
		m.SlowEtcd(false)
		if !slices.Contains(r.gone, m) {
			m.Boot()
		}
	}
	r.settle()
	if slices.ContainsFunc(r.machines(), func(m *fake.Machine) bool { return m.Runs(config.Orders) }) {
		r.letAgentsWork()
	}
	salvage := r.guard.salvageable()
	tried := map[string]int{}
	well := 0
	for turn := 0; well < len(r.machines()); turn++ {
		machines := r.machines()
		if turn >= patience*len(machines) || r.t.Failed() {
			r.want(r.t.Failed(), "the advice leads nowhere: %s", strings.Join(r.faults(), ", and "))
			return
		}
		r.spared = slices.DeleteFunc(r.spared, func(name string) bool { return r.world.Uncordon(name) == nil })
		status := r.run(machines[turn%len(machines)], "status")
		if well++; !status.ok() {
			well = 0
			r.follow(status, tried, maxChain)
			r.settle()
		}
	}
	r.guard.checkEnd()
	kept := r.machines(cluster.Etcd)[0].Truth().Etcd.Keys
	for _, key := range salvage {
		r.want(kept[key] != "", "the advice gave up the write %s, which every usable copy still had", key)
	}
}

// follow acts on a command's complaint, and on that of the first command which then fails.
func (r *rig) follow(o outcome, tried map[string]int, chain int) {
	advice := o.complaint()
	if _, isStatus := o.result.(*Status); isStatus && o.err == nil {
		// Each line is one thing to do. After it the others may be out of date.
		lines := strings.Split(advice, "\n")
		advice = slices.MinFunc(lines, func(a, b string) int { return tried[o.machine.Name+a] - tried[o.machine.Name+b] })
	}
	tried[o.machine.Name+advice]++
	for _, act := range (&reader{rig: r, from: o, here: o.machine}).actions(advice) {
		outcomes := act()
		failed := slices.DeleteFunc(outcomes, outcome.ok)
		if len(failed) == 0 {
			continue
		}
		next := slices.MinFunc(failed, func(a, b outcome) int { return vagueness(a) - vagueness(b) })
		if chain > 1 && next.complaint() != o.complaint() {
			r.follow(next, tried, chain-1)
		}
		return
	}
}

// vagueness ranks the complaints of commands that failed together. One that only waited for another has least to say.
func vagueness(o outcome) int {
	switch complaint := o.complaint(); {
	case strings.Contains(complaint, "fix that and run the same command"):
		return 2
	case strings.Contains(complaint, "gave up waiting"), strings.Contains(complaint, "its output there has the cause"):
		return 1
	}
	return 0
}

// correctSettings takes out of cluster.yaml the flag that a program has refused or crashed on.
func (r *rig) correctSettings() {
	if s := r.site.setting; s.isBad() || s.flag == oldFlag {
		r.logf("the operator takes %s out of cluster.yaml", s)
		r.editSite(func(f *clusterFile) { f.setting = setting{} })
	}
}

// hasBadSetting is what the log of a program that crashes would show.
func hasBadSetting(m *fake.Machine) bool {
	return slices.ContainsFunc(slices.Concat(m.Files(config.UnitDir), m.Files(config.Manifests)), func(file string) bool {
		return strings.Contains(m.Text(file), fake.FatalValue)
	})
}

// holders lists the etcd nodes whose disks hold a voter's data that etcd could start on.
func (r *rig) holders() []*fake.Machine {
	return slices.DeleteFunc(r.machines(cluster.Etcd), func(m *fake.Machine) bool {
		self, listed := etcd.Cluster{Members: m.StoredData(etcdDir).Members}.At(m.Address)
		return !listed || self.Learner
	})
}

// quorumIsLost reports whether the cluster whose data a machine has lacks a majority of its voters among the holders.
func (r *rig) quorumIsLost(m *fake.Machine) bool {
	data := m.StoredData(etcdDir)
	voters := etcd.Cluster{Members: data.Members}.Voters()
	left := 0
	for _, other := range r.holders() {
		theirs := other.StoredData(etcdDir)
		self, _ := etcd.Cluster{Members: theirs.Members}.At(other.Address)
		isSelf := func(voter etcd.Member) bool { return voter.ID == self.ID }
		if theirs.Cluster == data.Cluster && slices.ContainsFunc(voters, isSelf) {
			left++
		}
	}
	return left <= len(voters)/2
}
