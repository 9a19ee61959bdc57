package node

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// ownFaults says what really does not work on a machine, given its roles.
func (r *rig) ownFaults(m *fake.Machine) (faults []string) {
	truth := m.Truth()
	add := func(wrong bool, fault string) {
		if wrong {
			faults = append(faults, m.Name+" "+fault)
		}
	}
	if r.has(m, cluster.Etcd) {
		add(!truth.Serves, "does not serve etcd")
		add(len(truth.Etcd.Alarms) > 0, "has an etcd alarm")
	}
	if r.has(m, cluster.ControlPlane) {
		add(!truth.API, "has no ready API server")
		add(!truth.Controllers, "has no working controller manager or scheduler")
	}
	if r.has(m, cluster.ControlPlane, cluster.Worker) {
		add(!truth.Node, "is not a Ready node")
		add(!truth.Pods, "cannot run pods")
	}
	return faults
}

// etcdFaults says which of the members that a serving member lists do not serve its data.
func (r *rig) etcdFaults(m *fake.Machine) (faults []string) {
	own := m.Truth().Etcd
	for _, member := range own.Members {
		agrees := func(other *fake.Machine) bool {
			if other.Address != member.Address() {
				return false
			}
			theirs := other.Truth()
			return theirs.Serves && theirs.Etcd.Birth == own.Birth && theirs.Etcd.Flawed == own.Flawed
		}
		if !slices.ContainsFunc(r.world.Machines(), agrees) {
			faults = append(faults, fmt.Sprintf("the member at %s does not serve the data of %s", member.Address(), m.Name))
		}
	}
	return faults
}

// faultsSeenFrom lists what `status` on a machine must not miss.
func (r *rig) faultsSeenFrom(m *fake.Machine) []string {
	return append(r.ownFaults(m), r.etcdFaults(m)...)
}

// faultsCheckedFrom lists what `check` on a machine must not miss.
func (r *rig) faultsCheckedFrom(m *fake.Machine) []string {
	faults := r.etcdFaults(m)
	if truth := m.Truth(); r.has(m, cluster.ControlPlane) && (!truth.API || !truth.Pods) {
		faults = append(faults, m.Name+" has no API server or no pods")
	}
	return faults
}

// faults says what really is wrong with the cluster.
func (r *rig) faults() (faults []string) {
	births := map[int]bool{}
	versions := map[string]bool{}
	for _, m := range r.machines() {
		faults = append(faults, r.faultsSeenFrom(m)...)
		truth := m.Truth()
		if truth.Serves {
			births[truth.Etcd.Birth] = true
		}
		for _, program := range []string{config.APIServer, "kubelet"} {
			if version := truth.Versions[program]; version != "" {
				versions[version] = true
			}
		}
	}
	if len(births) > 1 {
		faults = append(faults, "the etcd nodes serve different clusters")
	}
	if len(versions) > 1 {
		faults = append(faults, fmt.Sprintf("the nodes run Kubernetes %v", slices.Sorted(maps.Keys(versions))))
	}
	return append(faults, r.returned()...)
}

// returned says which removed nodes are in the cluster again.
func (r *rig) returned() (faults []string) {
	names, _ := r.world.Nodes() // With no API, there are other faults.
	for _, m := range r.machines(cluster.Etcd) {
		for _, member := range m.Truth().Etcd.Members {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if m := r.machine(name); r.guard.staysRemoved(name) && !r.isListed(m) && (m.Truth().Node || m.Truth().Serves) {
			faults = append(faults, name+" was removed, and is back")
		}
	}
	return faults
}
