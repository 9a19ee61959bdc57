package node

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// apart has a node for each role.
var apart = &topology{"one node for each role", []cluster.Node{
	nodeAt("e1", 21, cluster.Etcd), nodeAt("cp1", 1, cluster.ControlPlane), nodeAt("w1", 11, cluster.Worker),
}}

func (r *rig) newWorker(name string) *fake.Machine {
	return r.addNodes(nodeAt(name, 40, cluster.Worker))[0]
}

func TestAnOrderedUpgradeOutlivesThePlaneThatPlacedIt(t *testing.T) {
	for _, shape := range []*topology{single, stacked, dedicated} {
		t.Run(shape.name, func(t *testing.T) {
			scenario(t, shape, func(r *rig) {
				origin := r.machines(cluster.ControlPlane)[0]
				r.withAgents(jobCrash{origin, 1, fake.Crash{AtChange: 30, PowerCut: true}}, func() {
					r.want(r.watch(origin, "cluster upgrade minor").killed, "the power was not cut")
					time.Sleep(time.Minute)
					again := r.watch(origin, "cluster upgrade minor")
					r.want(again.ok(), "the same command: %s", again.complaint())
				})
				for _, m := range r.machines() {
					r.want(bundleOn(m) == minorBundle, "%s has the installer of %s", m.Name, bundleOn(m))
					r.want(m.Text(session.NextInstaller) == "", "%s has kept %s", m.Name, session.NextInstaller)
				}
				r.wantHealthy()
			})
		})
	}
}

func TestAnOrderedUpgradeGoesOnOnceItsDeadOriginIsRemoved(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.withAgents(jobCrash{}, func() {
			go func() {
				for !r.machine("w1").Runs(config.Orders) {
					time.Sleep(time.Second)
				}
				r.machine("cp1").PowerOff()
			}()
			r.watch(r.machine("cp1"), "cluster upgrade patch")
			r.destroy(r.machine("cp1"))
			time.Sleep(time.Minute)
			timer, stopTimer := context.WithCancel(r.t.Context())
			defer stopTimer()
			go r.execute(order{machine: r.machine("cp2"), line: "certs renew --due", until: timer})
			time.Sleep(time.Minute)
			r.must("cp2", "remove cp1") // The node's job makes way for it, and the waiting timer is not in the way.
			o := r.watch(r.machine("cp3"), "cluster wait")
			r.want(o.ok(), "cluster wait: %s", o.complaint())
		})
		r.want(bundleOn(r.machine("w1")) == patchBundle, "w1 was not upgraded")
		r.wantHealthy()
	})
}

func TestAFailedOrderedUpgradeCanBeAbortedOrCorrected(t *testing.T) {
	ways := map[string]string{"cluster upgrade --abort": baseBundle, "cluster upgrade patch": patchBundle}
	for line, want := range ways {
		t.Run(line, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.guard.protect(false, func() {
					failed := r.ordered("cp2", "cluster upgrade patch-api-crashes")
					r.wantText(failed.complaint(), "cp1: ", "kube-apiserver", "cluster upgrade --abort")
					r.mustOrder("cp3", line)
				})
				for _, m := range r.machines() {
					r.want(bundleOn(m) == want, "%s has the installer of %s", m.Name, bundleOn(m))
				}
				r.wantHealthy()
			})
		})
	}
}

func TestAKitThatFailsReachesNoOtherWorker(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.set(setting{"kubelet", "v", fake.FatalValue})
		o := r.ordered("cp1", "cluster apply KITS")
		r.wantText(o.complaint(), "back on its previous settings", "w1: not done")
		r.want(r.machine("w1").Text(session.OutcomesFile) == "", "w1 has tried the kit")
		r.letAgentsWork()
		r.want(len(r.machine("cp2").Files(session.HandoutsDir)) == 0, "cp2 has kept the kits of a failed order")
		r.correctSettings()
		r.mustOrder("cp1", "cluster apply KITS")
		r.wantHealthy()
	})
}

func TestACancelledKitIsUndoneEvenOnANodeThatLostPower(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.set(setting{"api", "event-ttl", "2h"})
		hasIt := func(m *fake.Machine) bool {
			return strings.Contains(m.Text(config.Manifests+config.APIServer+".yaml"), "event-ttl")
		}
		planes := r.machines(cluster.ControlPlane)
		r.withAgents(jobCrash{}, func() {
			go r.execute(order{machine: r.machine("cp1"), line: "cluster apply KITS"})
			for !slices.ContainsFunc(planes, hasIt) {
				time.Sleep(100 * time.Millisecond)
			}
			first := slices.IndexFunc(planes, hasIt)
			r.powerOff(planes[first])
			r.watch(planes[(first+1)%3], "cluster cancel")
			planes[first].Boot()
			time.Sleep(5 * time.Minute)
		})
		r.want(!slices.ContainsFunc(planes, hasIt), "a control plane has kept the setting")
		r.wantHealthy()
	})
}

func TestControlPlanesThatHaveTheReleaseStillUpgradeAWorker(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		r.mustOrder("cp1", "cluster upgrade patch")
		r.must("e1", "up patch-again")
		r.must("cp1", "up patch-again")
		r.mustOrder("cp1", "cluster upgrade patch-again")
		r.want(bundleOn(r.machine("w1")) == "patch-again", "w1 has %s", bundleOn(r.machine("w1")))
	})
}

func TestANodeThatWasOffCatchesUp(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		w1 := r.machine("w1")
		r.powerOff(w1)
		r.set(setting{"kubelet", "v", "2"})
		for _, line := range []string{"cluster apply KITS", "cluster load shop"} {
			result := r.mustOrder("cp1", line)
			r.want(slices.Contains(result.Nodes, ClusterNodeResult{Name: "w1", Result: "away"}), "%s: %v", line, result.Nodes)
		}
		r.set(setting{"api", "event-ttl", fake.FatalValue})
		r.wantText(r.ordered("cp1", "cluster apply KITS").complaint(), "back on its previous settings")
		r.wantText(r.ordered("cp1", "cluster upgrade patch").complaint(), "w1 does not answer", "nothing was changed")
		w1.Boot()
		time.Sleep(10 * time.Second)
		r.mustFail("cp1", "cluster status", "`cluster load shop` has not taken effect", "`cluster apply` has not")
		r.letAgentsWork()
		r.wantApplication("shop", true)
		r.wantText(w1.Text(config.UnitDir+config.Kubelet), "--v=2")
		r.must("cp1", "cluster status")
	})
}

func TestAnOldOrderUndoesNothingThatCameAfterIt(t *testing.T) {
	t.Run("a load by hand", func(t *testing.T) {
		scenario(t, stacked, func(r *rig) {
			r.mustOrder("cp1", "cluster load shop")
			r.mustOrder("cp1", "cluster unload shop --purge")
			r.must("w1", "load shop")
			r.mustAll("load shop", r.machines(cluster.ControlPlane)...)
			r.must(r.newWorker("w2").Name, "up --kit KITS")
			r.letAgentsWork()
			r.wantApplication("shop", true)
		})
	})
	t.Run("a restore", func(t *testing.T) {
		scenario(t, single, func(r *rig) {
			r.mustOrder("cp1", "cluster load shop")
			r.takeBackup(r.machine("cp1"))
			r.mustOrder("cp1", "cluster unload shop")
			r.must("cp1", r.restoreLine(r.machine("cp1")))
			r.letAgentsWork()
			r.wantApplication("shop", false)
			r.want(r.mustOrder("cp1", "cluster wait").Operation == "", "an order has come out of the backup")
		})
	})
}

func TestOneOrderRunsAtATimeAndCanBeCancelled(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.withAgents(jobCrash{}, func() {
			stuck := make(chan outcome)
			go func() { stuck <- r.execute(order{machine: r.machine("cp1"), line: "cluster load shop-never-ready"}) }()
			time.Sleep(50 * time.Second)
			r.mustFail("cp2", "cluster load shop", "`cluster load shop-never-ready` is still under way", "cluster cancel")
			r.watch(r.machine("cp3"), "cluster cancel")
			r.wantText((<-stuck).result.(*ClusterResult).Next, "half applied")
		})
		r.mustFail("cp2", "cluster status", "w1 is not well", "`cluster load shop-never-ready`, which did not succeed")
		r.mustFail("cp2", "cluster load base", "give it to `nodeinstall cluster upgrade`")
		r.mustOrder("cp2", "cluster unload shop-never-ready")
		r.wantApplication("shop-never-ready", false)
		r.mustFail("cp2", "cluster unload mistyped", "no application mistyped")
		r.wantHealthy()
	})
}

func TestOneKitIsNoFolderOfKits(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		o := r.mustFail("cp1", "cluster apply KITS/w1.kit", "no kit for this node", "the folder of all kits")
		r.want(!strings.Contains(o.complaint(), "remove"), "it advises a removal")
	})
}

func TestADryRunOfAnOrderWritesNothing(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		before := r.machine("cp1").Files("/var/lib/kubeferry")
		plan := r.mustOrder("cp1", "cluster load shop --dry-run").Plan
		r.wantText(strings.Join(plan, "\n"), "e1, w1: take the images", "cp1: apply the add-ons")
		r.want(slices.Equal(before, r.machine("cp1").Files("/var/lib/kubeferry")), "it has changed the node's folder")
		r.want(r.mustOrder("cp1", "cluster wait").Operation == "", "it has placed an order")
	})
}

func TestAClusterIsInstalledFromOneBundle(t *testing.T) {
	start := func(t *testing.T) *rig { return blank(t, clusterFile{nodes: apart.nodes}) }
	scenarioOn(t, start, func(r *rig) {
		list := onEach("up --kit KITS", r.machines()...)
		list[slices.Index(r.machines(), r.machine("cp1"))].line = "up base --kit KITS"
		r.want(allOK(r.start(list...)), "not every node was installed")
		r.wantHealthy()
	})
}

func TestAControlPlaneKeepsWhatOnlyOtherNodesNeed(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		cp1 := r.machine("cp1")
		for _, blob := range r.machine("e1").Files(config.Blobs) {
			r.want(cp1.Text(blob) != "", "cp1 lacks %s", path.Base(blob))
		}
		for _, m := range []*fake.Machine{cp1, r.machine("e1"), r.machine("w1")} {
			held := m.Files(config.Blobs)
			lost := slices.Concat(r.machine("e1").Files(config.Blobs), r.machine("w1").Files(config.Blobs))
			m.Edit(func(disk *memfs.Tree) {
				for _, blob := range lost {
					disk.Delete(blob)
				}
			})
			r.mustFail(m.Name, "status", "run `nodeinstall repair` here")
			r.must(m.Name, "repair")
			r.want(slices.Equal(held, m.Files(config.Blobs)), "%s has not got its blobs back", m.Name)
		}
	})
}

func TestImagesCanBeLeftToTheirFirstUse(t *testing.T) {
	scenario(t, apart, func(r *rig) {
		w1 := r.machine("w1")
		r.must("cp1", "load shop")
		r.must("w1", "load shop --pull-on-use")
		few := len(w1.Files(config.Blobs))
		r.must("w1", "status")
		r.must("w1", "load shop")
		r.want(len(w1.Files(config.Blobs)) > few, "w1 had the image's blobs before it needed them")
	})
}

func TestABlockedPortIsNamedAndBreaksNothingElse(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		for _, m := range r.machines() {
			m.BlockLink(true)
		}
		notes := r.must("w1", "status").result.(*Status).Notes
		r.wantText(strings.Join(notes, "\n"), "TCP 6445 of cp1, cp2, cp3 cannot be reached")
		r.mustFail("cp1", "cluster load shop", "w1 does not answer on TCP 6445", "let TCP 6445 through")
		r.mustAll("upgrade patch", r.machines()...)
		r.wantHealthy()
	})
}
