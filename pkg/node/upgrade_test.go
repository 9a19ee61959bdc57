package node

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func (r *rig) wantVersion(program, version string, machines ...*fake.Machine) {
	r.t.Helper()
	for _, m := range machines {
		got := m.Truth().Versions[program]
		r.want(got == version, "%s runs %s %q, want %s", m.Name, program, got, version)
	}
}

func TestAnUpgradeKeepsTheClusterServing(t *testing.T) {
	for _, shape := range []*topology{stacked, dedicated} {
		t.Run(shape.name, func(t *testing.T) {
			scenario(t, shape, func(r *rig) {
				r.guard.protect(false, func() { r.mustAll("upgrade minor", r.machines()...) })
				r.wantVersion("etcd", "v3.7.1", r.machines(cluster.Etcd)...)
				r.wantVersion("kubelet", "v1.37.0", r.machines(cluster.ControlPlane, cluster.Worker)...)
				for _, m := range r.machines() {
					r.want(!m.Truth().Cordoned, "%s is still cordoned", m.Name)
				}
				r.wantHealthy()
			})
		})
	}
}

// stopOnOldFlag starts an upgrade that fails on a flag which the cluster has had.
func (r *rig) stopOnOldFlag(bundle string) {
	r.t.Helper()
	r.set(setting{"api", oldFlag, "true"})
	r.mustAll(upWithKits, r.machines()...)
	r.guard.protect(false, func() { r.mustAllFail("upgrade "+bundle, r.machines(), "upgrade") })
}

func TestAStoppedUpgradeGoesOnWithCorrectedKits(t *testing.T) {
	for _, bundle := range []string{minorBundle, "minor-flag-crashes"} {
		t.Run(bundle, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.stopOnOldFlag(bundle)
				r.correctSettings()
				r.mustAll("upgrade "+bundle+" --kit KITS", r.machines()...)
				r.wantVersion(config.APIServer, "v1.37.0", r.machines(cluster.ControlPlane)...)
				r.wantHealthy()
			})
		})
	}
}

func TestAStoppedUpgradeCanBeAbandoned(t *testing.T) {
	for _, bundle := range []string{minorBundle, "minor-flag-crashes"} {
		t.Run(bundle, func(t *testing.T) {
			scenario(t, stacked, func(r *rig) {
				r.stopOnOldFlag(bundle)
				r.mustFail("cp1", upWithKits, "in the middle of an upgrade")
				r.mustAll("upgrade --abort", r.machines()...)
				r.wantVersion(config.APIServer, "v1.36.4", r.machines(cluster.ControlPlane)...)
				r.mustAll(upWithKits, r.machines()...)
				r.wantHealthy()
			})
		})
	}
}

func TestASecondFailedAttemptGoesBackOnlyOneTask(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.mustAll("upgrade patch", r.machines()...)
		for range 2 {
			r.mustAllFail("upgrade minor-api-crashes", r.machines(), "upgrade")
			r.wantVersion("etcd", "v3.7.1", r.machines(cluster.Etcd)...)
			r.wantVersion(config.APIServer, "v1.36.5", r.machines(cluster.ControlPlane)...)
		}
		r.mustAll("upgrade minor", r.machines()...)
		r.wantHealthy()
	})
}

func TestAnUpgradeDoesNotStartOnAnUnhealthyCluster(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.powerOff(r.machine("cp3"))
		r.mustFail("cp1", "upgrade patch", "the upgrade did not start", "cp3")
		r.mustFail("cp1", "up patch", "run `nodeinstall upgrade`")
	})
}

func TestAnApplicationIsLoaded(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.must("cp1", "load shop")
		r.wantText(r.world.Image("Deployment/shop"), applicationImage)
		r.mustFail("cp1", "load patch", "holds Kubernetes")
		r.wantHealthy()
	})
}

func TestAFailedApplicationBurdensNoLaterCommand(t *testing.T) {
	for bundle, complaint := range map[string]string{"shop-refused": "is invalid", "shop-never-ready": "has not come up"} {
		t.Run(bundle, func(t *testing.T) {
			scenario(t, single, func(r *rig) {
				r.mustFail("cp1", "load "+bundle, complaint)
				r.must("cp1", "repair")
				r.must("cp1", "upgrade minor")
				r.wantVersion("etcd", "v3.7.1", r.machine("cp1"))
				r.wantHealthy()
			})
		})
	}
}
