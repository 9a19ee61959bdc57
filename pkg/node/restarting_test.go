package node

import (
	"context"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// rebootServers leaves etcd and the API away for a moment.
func (r *rig) rebootServers() {
	for _, m := range r.machines(cluster.Etcd, cluster.ControlPlane) {
		m.Reboot()
	}
}

// loseQuorumForAMoment has the other members of cp1's etcd boot slowly.
func (r *rig) loseQuorumForAMoment() {
	for _, m := range r.named("cp2", "cp3") {
		m.PowerOff()
		time.AfterFunc(15*time.Second, m.Boot)
	}
}

func TestACARotationWaitsForServersThatAreRestarting(t *testing.T) {
	const rotate = "certs rotate-ca --kit KITS"
	scenario(t, stacked, func(r *rig) {
		r.site = r.site.rotate()
		r.mustAll(rotate, r.machines()...)
		r.site = r.site.rotate()
		for _, name := range []string{"cp1", "w1"} {
			r.rebootServers()
			r.must(name, rotate)
		}
	})
}

func TestAKeyRotationWaitsForServersThatAreRestarting(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.site = r.site.rotateKeys("")
		r.mustAll(takeKeys, r.machines(cluster.ControlPlane)...)
		r.site = r.site.rotateKeys("")
		r.loseQuorumForAMoment()
		r.must("cp1", takeKeys)
	})
}

func TestRemoveWaitsForServersThatAreRestarting(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		r.rebootServers()
		r.must("cp1", "remove e3")
		r.wantMembers("e1", "e2")
	})
}

func TestAnAbortWaitsForServersThatAreRestarting(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.mustAll("upgrade patch", r.machines()...)
		for _, name := range []string{"cp1", "w1"} {
			r.rebootServers()
			r.must(name, "upgrade --abort")
		}
	})
}

func TestAnAbortDoesNotGoBackAMinorThatEveryAPIServerHasRun(t *testing.T) {
	const abort, refusal = "upgrade --abort", "its data cannot go back to v1.36.4"
	scenario(t, stacked, func(r *rig) {
		r.mustAllFail("upgrade minor-kubelet-crashes", r.machines(), "upgrade")
		r.rebootServers()
		r.mustFail("w1", abort, refusal)

		r.powerOff(r.machine("cp2"))
		r.powerOff(r.machine("cp3"))
		start := time.Now()
		r.mustFail("cp1", abort, refusal)
		r.want(time.Since(start) < 5*time.Second, "cp1 asked the cluster what its own progress shows")
	})
}

func TestAWorkerAsksAllControlPlanesAtOnceBeforeAStageOfCARotation(t *testing.T) {
	const rotate = "certs rotate-ca --kit KITS"
	scenario(t, stacked, func(r *rig) {
		r.site = r.site.rotate()
		r.mustAll(rotate, r.named("cp1", "w1")...)
		r.site = r.site.rotate()
		r.powerOff(r.machine("cp3"))
		start := time.Now()
		r.mustFail("w1", rotate, "cp2, cp3 did not finish the previous stage")
		r.want(time.Since(start) < time.Minute, "the refusal took %s", time.Since(start))

		ctx, cancel := context.WithCancel(r.t.Context())
		time.AfterFunc(5*time.Second, cancel)
		interrupted := r.execute(order{machine: r.machine("w1"), line: rotate, until: ctx})
		r.wantText(interrupted.complaint(), "interrupted; run the same command again")
	})
}

func TestAnOrderWaitsForServersThatAreRestarting(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.loseQuorumForAMoment()
		r.mustOrder("cp1", "cluster load shop")
		r.wantApplication("shop", true)
	})
}

func TestABackupWaitsForServersThatAreRestarting(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.loseQuorumForAMoment()
		r.must("cp1", "etcd backup")
	})
}
