package node

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	eventsDir  = etcdDir + "/events"
	eventsUnit = config.UnitDir + config.EtcdEvents
)

func (r *rig) setEvents(separate bool) {
	r.logf("cluster.yaml now has etcd.separateEvents: %t", separate)
	r.editSite(func(f *clusterFile) { f.separateEvents = separate })
}

// eventsScenario runs a test, with the agents, on a running cluster that has just been given the field.
func eventsScenario(t *testing.T, shape *topology, test func(*rig)) {
	t.Helper()
	scenario(t, shape, func(r *rig) {
		r.withAgents(jobCrash{}, func() {
			r.setEvents(true)
			r.guard.protect(false, func() {
				r.mustAll(upWithKits, r.machines()...)
				r.awaitEvents()
			})
			test(r)
		})
	})
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			r.failf("gave up waiting for %s", what)
			return
		}
	}
}

// awaitEvents waits until every etcd node serves one events cluster, and every API server uses it.
func (r *rig) awaitEvents() (token string) {
	r.t.Helper()
	members := r.machines(cluster.Etcd)
	r.await("the events cluster", func() bool {
		token = members[0].EventsTruth().Token
		isAmiss := func(m *fake.Machine) bool {
			got := m.EventsTruth()
			serves := got.Serves && got.Token == token && got.Members == len(members)
			return r.has(m, cluster.Etcd) && (!serves || got.Version != m.Truth().Versions["etcd"]) ||
				r.has(m, cluster.ControlPlane) && (!got.Stores || !m.Truth().API)
		}
		return !slices.ContainsFunc(r.machines(), isAmiss)
	})
	return token
}

func (r *rig) wantHealthyEvents() {
	r.t.Helper()
	r.awaitEvents()
	r.wantHealthy()
}

func (r *rig) wantNoEvents() {
	r.t.Helper()
	hasPart := func(m *fake.Machine) bool {
		return m.EventsTruth() != fake.EventsTruth{} || m.Text(eventsUnit) != "" || len(m.Files(eventsDir)) > 0
	}
	r.await("the events cluster to go", func() bool { return !slices.ContainsFunc(r.machines(), hasPart) })
	r.wantHealthy()
}

func (r *rig) wantNoStrandedAPIServer() {
	r.t.Helper()
	for _, m := range r.machines(cluster.ControlPlane) {
		got := m.EventsTruth()
		r.want(got.Pointed == got.Stores, "%s is pointed at an events cluster that does not serve", m.Name)
	}
}

func TestEventsAreApartFromTheFirstInstall(t *testing.T) {
	for _, shape := range []*topology{single, stacked, dedicated} {
		t.Run(shape.name, func(t *testing.T) {
			file := clusterFile{nodes: shape.nodes, separateEvents: true, more: "profile: cis\n"}
			scenarioOn(t, func(t *testing.T) *rig { return blank(t, file) }, func(r *rig) {
				r.withAgents(jobCrash{}, func() {
					for _, o := range r.mustAll(upWithKits, r.machines()...) {
						r.want(strings.Count(o.output, "] start "+config.APIServer) <= 1, "it restarted:\n%s", o.output)
						r.want(!r.has(o.machine, cluster.ControlPlane) || o.machine.EventsTruth().Pointed,
							"%s began without the events cluster", o.machine.Name)
					}
					r.wantHealthyEvents()
				})
				r.wantText(r.machines(cluster.Etcd)[0].Text(eventsUnit), "User=etcd", config.EtcdCopies+"/peer.key")
			})
		})
	}
}

func TestTheEventsClusterStartsWithAMajorityAndTakesTheRestLater(t *testing.T) {
	file := clusterFile{nodes: stacked.nodes, separateEvents: true}
	scenarioOn(t, func(t *testing.T) *rig { return blank(t, file) }, func(r *rig) {
		r.withAgents(jobCrash{}, func() {
			r.mustAll(upWithKits, r.named("cp1", "cp2", "w1")...)
			r.want(r.machine("cp1").EventsTruth().Stores, "cp1 does not use the events cluster")
			r.must("cp3", upWithKits)
			r.wantHealthyEvents()
		})
	})
}

func TestSeparateEventsComeAndGoOneKitAtATime(t *testing.T) {
	for name, test := range map[string]struct {
		shape *topology
		order []string
	}{
		"one node":             {single, []string{"cp1"}},
		"stacked":              {stacked, []string{"cp2", "w1", "cp1", "cp3"}},
		"etcd first":           {dedicated, []string{"e1", "e2", "e3", "cp1", "cp2"}},
		"control planes first": {dedicated, []string{"cp1", "cp2", "e3", "e2", "e1"}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, test.shape, func(r *rig) {
				inOrder := func(separate bool, then func()) {
					r.setEvents(separate)
					r.guard.protect(false, func() {
						for _, name := range test.order {
							r.must(name, upWithKits)
							r.wantNoStrandedAPIServer()
						}
						then()
					})
				}
				r.withAgents(jobCrash{}, func() {
					inOrder(true, r.wantHealthyEvents)
					inOrder(false, r.wantNoEvents)
				})
			})
		})
	}
}

func TestStatusSaysWhoseKitTheEventsClusterWaitsFor(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.setEvents(true)
		r.must("cp1", upWithKits)
		notes := r.must("cp1", "status").result.(*Status).Notes
		r.wantText(strings.Join(notes, "\n"), "a kit with etcd.separateEvents: ", "cp2", "cp3")
		r.want(!r.machine("cp1").EventsTruth().Pointed, "cp1 depends on a cluster of one")
	})
}

func TestTheAgentsRebuildEventsThatAMemberCannotUse(t *testing.T) {
	eventsScenario(t, stacked, func(r *rig) {
		for what, damage := range map[string]func(*memfs.Tree){
			"no events data":            func(disk *memfs.Tree) { disk.Delete(eventsDir) },
			"a corrupt events database": func(disk *memfs.Tree) { truncate(disk, eventsDir+"/member/snap/db") },
		} {
			before := r.awaitEvents()
			r.damage(r.machine("cp2"), what, damage)
			r.want(r.awaitEvents() != before, "with %s, the token stayed", what)
			r.wantHealthy()
		}
	})
}

func TestEventsOutlastARebootOfAllAnUpgradeAndARotation(t *testing.T) {
	eventsScenario(t, stacked, func(r *rig) {
		token := r.awaitEvents()
		for _, m := range r.machines() {
			m.PowerOff()
		}
		for _, m := range r.machines() {
			m.Boot()
		}
		r.wantHealthyEvents()
		r.guard.protect(false, func() {
			r.mustAll("upgrade minor", r.machines()...)
			for range 3 {
				r.site = r.site.rotate()
				r.mustAll("certs rotate-ca --kit KITS", r.machines()...)
				r.wantNoStrandedAPIServer()
			}
		})
		r.want(r.awaitEvents() == token, "the events were given up")
		r.wantHealthy()
	})
}

func TestEventsFollowARemovalAJoinAndALostDisk(t *testing.T) {
	eventsScenario(t, stacked, func(r *rig) {
		removed := r.machine("cp3")
		r.must("cp1", "remove cp3")
		r.awaitEvents()
		r.await("the removed member to stop", func() bool { return !removed.Runs(config.EtcdEvents) })
		r.must("cp3", "reset")
		r.want(len(removed.Files(eventsDir))+len(removed.Files(config.Home)) == 0, "the reset left some files")
		r.mustAll(upWithKits, r.addNodes(nodeAt("cp4", 4, cluster.Etcd, cluster.ControlPlane))...)
		// The rig runs no agent on a machine that is this new.
		r.withAgents(jobCrash{}, func() {
			r.wantHealthyEvents()
			r.reimage(r.machine("cp2"))
			r.must("cp2", upWithKits)
			r.wantHealthyEvents()
		})
	})
}

func TestEventsStartAnewAfterARestore(t *testing.T) {
	for _, shape := range []*topology{stacked, dedicated} {
		t.Run(shape.name, func(t *testing.T) {
			eventsScenario(t, shape, func(r *rig) {
				before := r.awaitEvents()
				r.mustAll("etcd restore BACKUP", r.machines(cluster.Etcd)...) // It is from before the field.
				r.mustAll("repair", r.machines()...)
				r.want(r.awaitEvents() != before, "the token stayed")
				r.wantHealthy()
			})
		})
	}
}

func TestEventsStartAnewAfterARecovery(t *testing.T) {
	eventsScenario(t, stacked, func(r *rig) {
		r.destroy(r.machine("cp2"))
		r.destroy(r.machine("cp3"))
		r.must("cp1", "etcd recover")
		r.awaitEvents()
	})
}

func TestAKitWhoseEventsMemberCannotStartIsRolledBack(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.machine("cp1").TakeEventsPort(true)
		r.setEvents(true)
		r.mustFail("cp1", upWithKits, "address already in use", "back on its previous settings")
		r.wantNoEvents()
	})
}

func TestAnAPIServerStartsWithoutAnEventsClusterThatCannotRun(t *testing.T) {
	eventsScenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		m.TakeEventsPort(true)
		m.Reboot()
		r.await("the API", func() bool { return m.Truth().API })
		r.mustFail("cp1", "status", "its member on cp1 does not serve", "journalctl -u etcd-events")
		r.mustFail("cp1", "check", "its member on cp1 does not serve")
		packed := r.must("cp1", "support").result.(*bytes.Buffer)
		r.wantText(string(must(io.ReadAll(must(gzip.NewReader(packed))))), "logs/etcd-events.service.log")
		r.wantText(r.must("cp1", "repair").output, "warning: could not start etcd-events")
		m.TakeEventsPort(false)
		r.wantHealthyEvents()
	})
}

func TestAnInterruptedMoveOfEventsIsFinished(t *testing.T) {
	for _, separate := range []bool{true, false} {
		t.Run(map[bool]string{true: "on", false: "off"}[separate], func(t *testing.T) {
			scenario(t, single, func(r *rig) {
				r.setEvents(!separate)
				r.must("cp1", upWithKits)
				r.setEvents(separate)
				// Each run gets a little further than the last.
				for at := 1; ; at++ {
					crash := fake.Crash{AtChange: at}
					if !r.start(order{machine: r.machine("cp1"), line: upWithKits, crash: crash})[0].killed {
						break
					}
				}
				if separate {
					r.wantHealthyEvents()
				} else {
					r.wantNoEvents()
				}
			})
		})
	}
}

func TestEventsComeAndGoByClusterApply(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		r.withAgents(jobCrash{}, func() {
			for _, separate := range []bool{true, false} {
				r.setEvents(separate)
				r.guard.protect(false, func() { r.must("cp1", "cluster apply KITS") })
				if separate {
					r.wantHealthyEvents()
				}
			}
			r.wantNoEvents()
		})
	})
}

func TestEventsAreRebuiltWhenEtcdGoesBackAMinorVersion(t *testing.T) {
	eventsScenario(t, single, func(r *rig) {
		before := r.awaitEvents()
		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Put(eventsDir+"/member/snap/db", "cluster version v3.7\n") })
		r.must("cp1", "upgrade patch") // It restarts the member with an etcd that is too old for that data.
		r.want(r.awaitEvents() != before, "the token stayed")
		r.wantHealthy()
	})
}

func TestEventsComeBackAfterAnExpiredCAIsReplaced(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.setEvents(true)
		r.withAgents(jobCrash{}, func() {
			r.mustAll(upWithKits, r.machines()...)
			r.awaitEvents()
		})
		time.Sleep(caLife + day)
		r.site = r.site.rotate()
		r.withAgents(jobCrash{}, func() {
			for range 2 {
				r.mustAll("certs rotate-ca --kit KITS", r.machines()...)
			}
			r.wantHealthyEvents()
		})
	})
}

func TestAFullEtcdIsMendedWhileEventsAreLost(t *testing.T) {
	eventsScenario(t, stacked, func(r *rig) {
		must(0, r.world.FillEtcd(false))
		r.machine("cp2").Edit(func(disk *memfs.Tree) { disk.Delete(eventsDir) })
		time.Sleep(2 * agentPause)
		r.wantNoStrandedAPIServer()
		before := r.machine("cp1").EventsTruth().Token
		r.must("cp1", "etcd defrag")
		r.await("a rebuild", func() bool { return r.machine("cp1").EventsTruth().Token != before })
		r.wantHealthyEvents()
	})
}
