package node

import (
	"slices"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func (r *rig) wantMembers(names ...string) {
	r.t.Helper()
	var got []string
	for _, member := range r.machines(cluster.Etcd)[0].Truth().Etcd.Members {
		got = append(got, member.Name)
	}
	slices.Sort(got)
	r.want(slices.Equal(got, names), "etcd's members are %v, want %v", got, names)
}

// replaceNode destroys and removes a node, and installs another.
func (r *rig) replaceNode(name, from string, successor cluster.Node) {
	r.t.Helper()
	r.destroy(r.machine(name))
	time.Sleep(time.Minute)
	r.must(from, "remove "+name)
	r.mustAll(upWithKits, r.addNodes(successor)...)
	r.settle()
}

func TestRepeatingARemovalSparesTheNewNodeAtThatAddress(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.replaceNode("cp1", "cp2", nodeAt("cp4", 1, cluster.Etcd, cluster.ControlPlane))
		r.must("cp2", "remove cp1")
		r.wantMembers("cp2", "cp3", "cp4")
		r.wantHealthy()
	})
}

func TestANewNodeSparesALiveMemberOfItsName(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		original := r.machine("cp1")
		r.nodes = r.nodes[1:]
		r.addNodes(nodeAt("cp1", 9, cluster.Etcd, cluster.ControlPlane))
		r.mustFail("cp1", upWithKits, "etcd has a member cp1 at 10.0.0.1")
		r.want(original.Truth().Serves, "the member was ejected")
	})
}

func TestRemoveRefusesToBreakTheQuorum(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp3"))
		r.mustFail("cp1", "remove cp2", "would break etcd's quorum")
		r.mustFail("cp1", "remove cp1", "cannot remove itself")
		r.mustFail("cp1", "remove cp9", "has no node")
		r.wantMembers("cp1", "cp2", "cp3")
	})
}

func TestDedicatedMembersLearnOfAReplacement(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		r.replaceNode("e1", "cp1", nodeAt("e4", 24, cluster.Etcd))
		r.mustAll("upgrade patch", r.machines()...)
		r.takeBackup(r.machine("e2"))
		r.mustAll("etcd restore BACKUP", r.machines(cluster.Etcd)...)
		r.wantMembers("e2", "e3", "e4")
		r.heal()
	})
}

func TestARemovedNodeStaysOut(t *testing.T) {
	for _, name := range []string{"cp3", "w1"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				removed := r.machine(name)
				r.powerOff(removed)
				time.Sleep(time.Minute)
				r.must("cp1", "remove "+name)
				r.settle()
				r.site = r.site.rotate() // Its cluster file still lists the node.
				r.mustAll("certs rotate-ca --kit KITS", r.machines()...)
				removed.Boot()
				r.settle()
				r.settle()
				nodes := must(r.world.Nodes())
				r.want(!slices.Contains(nodes, name), "the nodes are %v", nodes)
				r.want(!removed.Runs(config.Kubelet), "its kubelet still runs")
				r.mustFail(name, upWithKits, "was removed from the cluster")
				r.wantHealthy()
			})
		})
	}
}

func TestARemovedNodeComesBackByAFreshInstall(t *testing.T) {
	for i, name := range map[int]string{2: "cp3", 3: "w1"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.must("cp1", "remove "+name)
				r.settle()
				r.must(name, "reset")
				r.nodes = append(r.nodes, stacked.nodes[i])
				r.must(name, upWithKits)
				r.settle()
				r.wantHealthy()
			})
		})
	}
}
