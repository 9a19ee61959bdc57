package node

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func TestStatusFindsAFailedBackupUnit(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		m.Edit(func(disk *memfs.Tree) { disk.Put(backupDir, "a file in the way") })
		r.want(m.RunJob(r.t.Context(), "kubeferry-backup.service") != nil, "the backup succeeded")
		r.mustFail("cp1", "status", "kubeferry-backup.service failed")
		r.mustFail("cp1", "repair", "it failed again")
		m.Edit(func(disk *memfs.Tree) { disk.Delete(backupDir) })
		r.must("cp1", "repair")
		r.wantHealthy()
	})
}

func TestStatusFindsADropInThatReplacesTheKubeletsCommand(t *testing.T) {
	const dropIn = config.UnitDir + config.Kubelet + ".d/10-kubeadm.conf"
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		r.damage(m, "a drop-in", func(disk *memfs.Tree) { // It is the same command, so the kubelet works.
			disk.Put(dropIn, disk.Text(config.UnitDir+config.Kubelet))
		})
		r.settle()
		o := r.mustFail("cp1", "status", "delete "+dropIn)
		r.want(!strings.Contains(o.complaint(), "repair"), "it advises a repair, which cannot help")
	})
}

func TestStatusFindsAnotherMemberDown(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp3"))
		o := r.mustFail("cp1", "status", "start cp3")
		r.want(!strings.Contains(o.complaint(), "repair"), "it advises a repair, which cannot help")
	})
}

func TestStatusDoesNotWaitForTheAPIWithoutAQuorum(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp1"))
		r.powerOff(r.machine("cp2"))
		r.mustFail("cp3", "status", "has no quorum", "the API was not asked")
	})
}

func TestStatusLooksAgainAtAPeerThatDidNotAnswer(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.world.Partition(r.machine("cp3"))
		time.AfterFunc(7*time.Second, func() { r.world.Partition() })
		r.must("cp1", "status")
	})
}

func TestStatusFindsAnImageThatWasNotUnpacked(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		m := r.machine("w1")
		m.Edit(func(disk *memfs.Tree) { disk.Delete("/var/lib/containerd") })
		m.FailToUnpack(true)
		r.mustFail("w1", "repair", "failed to extract")
		r.mustFail("w1", "status", "is not unpacked")
		m.FailToUnpack(false)
		r.must("w1", "repair")
		r.wantHealthy()
	})
}

func TestStatusFindsAChangedFlannelPlugin(t *testing.T) {
	program := config.FlannelPlugin().Program
	scenario(t, single, func(r *rig) {
		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Put(program, "another program") })
		r.mustFail("cp1", "status", program+" is not the bundle's")
		r.must("cp1", "repair")
		r.wantHealthy()
	})
}

func TestStatusFindsAnEditedKubeProxy(t *testing.T) {
	const kubeProxy = "DaemonSet/kube-proxy"
	scenario(t, single, func(r *rig) {
		original := r.world.Image(kubeProxy)
		must(0, r.world.SetImage(kubeProxy, r.world.Image("Deployment/coredns")))
		r.mustFail("cp1", "status", "the pods of DaemonSet kube-proxy were edited")
		r.must("cp1", "repair")
		r.wantText(r.world.Image(kubeProxy), original)
	})
}

func TestStatusTellsNoAnswerFromMissing(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		r.world.Partition(r.machine("cp1"))
		o := r.mustFail("cp1", "status")
		r.want(len(o.result.(*Status).Unknown) > 0, "nothing is unknown")
		r.want(!strings.Contains(o.findings(), "is missing"), "it found something missing:\n%s", o.findings())
	})
}

func TestCheckFindsAListedWorkerAbsent(t *testing.T) {
	blankScenario(t, clusterFile{nodes: stacked.nodes}, func(r *rig) {
		r.mustAll(upWithKits, r.machines(cluster.ControlPlane)...)
		r.mustFail("cp1", "check", "node w1 is in cluster.yaml, and is not registered")
		r.must("w1", upWithKits)
		r.mustAll("check", r.machines()...)
	})
}

func TestRepairPutsBackWhatWasChanged(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.damage(r.machine("cp1"), "a changed program and no unit for etcd", func(disk *memfs.Tree) {
			disk.Put(config.Bin+"kubelet", "something else")
			disk.Delete(etcdUnit)
		})
		r.mustFail("cp1", "status", config.Bin+"kubelet is not the bundle's", etcdUnit+" is missing")
		r.must("cp1", "repair")
		r.wantHealthy()
	})
}

func TestRepairAsksForTheBundleIfTheNodesCopyIsLost(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Delete(config.Blobs) })
		r.mustFail("cp1", "status", "`nodeinstall repair BUNDLE`")
		r.must("cp1", "repair base")
		r.wantHealthy()
	})
}

func TestPreflightFindsAnotherClustersDataAndChangesNothing(t *testing.T) {
	blankScenario(t, clusterFile{nodes: single.nodes}, func(r *rig) {
		m := r.machine("cp1")
		clean := r.must("cp1", "preflight base --kit KITS").result.([]Finding)
		r.want(len(clean) == 0, "a fresh host has the findings %v", clean)
		m.Edit(func(disk *memfs.Tree) { disk.Put(etcdDir+"/member/snap/db", "another cluster's") })
		before := m.Files("/")
		r.wantText(fmt.Sprint(r.must("cp1", "preflight").result), "another cluster's parts are here")
		r.mustFail("cp1", upWithKits)
		r.want(slices.Equal(m.Files("/"), before), "the files are now %v", m.Files("/"))
	})
}

func TestSupportHasTheStatusAndNoKey(t *testing.T) {
	scenario(t, single, func(r *rig) {
		archive := r.must("cp1", "support").result.(*bytes.Buffer)
		files := must(filetar.Unpack(must(gzip.NewReader(archive))))
		r.wantText(string(files["status.json"]), `"node": "cp1"`)
		for name, data := range files {
			r.want(!bytes.Contains(data, []byte("PRIVATE KEY")), "%s holds a key", name)
		}
	})
}
