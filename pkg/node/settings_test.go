package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	apiManifest = config.Manifests + config.APIServer + ".yaml"
	etcdUnit    = config.UnitDir + config.Etcd
)

func (r *rig) wantNowhere(file, text string) {
	r.t.Helper()
	for _, m := range r.machines() {
		r.want(!strings.Contains(m.Text(file), text), "%s on %s has %s", file, m.Name, text)
	}
}

func TestAFlagThatAProgramRefusesChangesNothing(t *testing.T) {
	for section, file := range map[string]string{"api": apiManifest, "etcd": etcdUnit} {
		t.Run(section, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.set(setting{section, fake.UnknownFlag, "2h"})
				r.guard.protect(false, func() {
					r.mustAllFail(upWithKits, r.machines(cluster.ControlPlane), "nothing was changed", fake.UnknownFlag)
				})
				r.wantNowhere(file, fake.UnknownFlag)
				r.wantHealthy()
			})
		})
	}
}

func TestAValueThatCrashesAServerIsUndoneAndNotTriedElsewhere(t *testing.T) {
	for section, file := range map[string]string{"api": apiManifest, "etcd": etcdUnit} {
		for _, value := range []string{fake.FatalValue, fake.SlowlyFatalValue} {
			t.Run(section+"/"+value, func(t *testing.T) {
				scenario(t, stacked, func(r *rig) {
					r.set(setting{section, "some-flag", value})
					var outcomes []outcome
					r.guard.protect(false, func() { outcomes = r.runAll(upWithKits, r.machines(cluster.ControlPlane)...) })
					r.wantText(outcomes[0].complaint(), "back on its previous settings")
					r.wantText(outcomes[1].complaint(), "failed on cp1")
					r.wantText(outcomes[2].complaint(), "failed on cp1")
					r.wantNowhere(file, value)
					r.wantHealthy()
				})
			})
		}
	}
}

func TestARollbackOfTheKubeletAndTheAPIServerTogetherDoesNotStall(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.set(setting{"kubelet", "v", "2"})
		r.mustAll(upWithKits, r.machines()...)
		r.set(setting{"api", "event-ttl", fake.FatalValue}) // It takes the kubelet's flag away.
		start := time.Now()
		r.mustAllFail(upWithKits, r.machines(), "back on its previous settings")
		r.want(time.Since(start) < 2*time.Minute, "the API was away for %s of simulated time", time.Since(start))
		r.wantHealthy()
	})
}

func TestABadKubeProxyFlagIsKeptByNoControlPlane(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.set(setting{"kubeProxy", "v", fake.FatalValue})
		list := onEach(upWithKits, r.named("cp1", "cp2")...)
		list[1].delay = 100 * time.Millisecond // It finds the objects applied already.
		for _, o := range r.start(list...) {
			r.want(!o.ok(), "%s took the kit", o.machine.Name)
		}
		r.wantHealthy()
	})
}

func TestAGoodFlagReachesEveryServerWithNoOutage(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.set(setting{"api", "event-ttl", "2h"})
		planned := r.must("cp1", upWithKits+" --dry-run").result.(*Result).Changes
		r.wantText(fmt.Sprint(planned), "--event-ttl=2h")
		r.wantNowhere(apiManifest, "event-ttl")
		r.guard.protect(false, func() { r.mustAll(upWithKits, r.machines()...) })
		for _, m := range r.machines(cluster.ControlPlane) {
			r.wantText(m.Text(apiManifest), "--event-ttl=2h")
		}
		r.wantHealthy()
	})
}

func TestASlowEtcdIsNoLeaveToRestartWithoutTheLock(t *testing.T) {
	for section, file := range map[string]string{"api": apiManifest, "etcd": etcdUnit} {
		t.Run(section, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.set(setting{section, "some-flag", "1"})
				for _, m := range r.machines() {
					m.SlowEtcd(true)
				}
				r.guard.protect(false, func() { r.mustAllFail(upWithKits, r.machines(cluster.Etcd), "gave up waiting") })
				r.wantNowhere(file, "some-flag")
			})
		})
	}
}

func TestRepeatingUpChangesNothing(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		for _, o := range r.mustAll(upWithKits, r.machines()...) {
			changes := o.result.(*Result).Changes
			r.want(len(changes) == 0, "%s changed %v", o.machine.Name, changes)
		}
	})
}
