package node

import (
	"context"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/virtualip"
)

const (
	virtualAddress = "10.0.0.100"
	withVirtualIP  = "api: {virtualIP: " + virtualAddress + "}\n"
)

// runService runs one of a machine's services, which the fake systemd only pretends to, until the test ends.
func (r *rig) runService(m *fake.Machine, serve func(context.Context, host.Host)) {
	ctx, process := m.Start(r.t.Context(), nil, fake.Crash{})
	var running sync.WaitGroup
	running.Go(func() { serve(ctx, process.Host()) })
	r.t.Cleanup(running.Wait)
}

func (r *rig) standForVirtualIP(machines ...*fake.Machine) {
	for _, m := range machines {
		r.runService(m, func(ctx context.Context, h host.Host) { _ = virtualip.Serve(ctx, h, virtualAddress, io.Discard) })
	}
}

// holderAfter returns the one machine that has the address after some simulated time.
func (r *rig) holderAfter(d time.Duration) *fake.Machine {
	r.t.Helper()
	time.Sleep(d)
	holders := r.world.Holders(virtualAddress)
	if len(holders) != 1 {
		r.t.Fatalf("the holders are %v", holders)
	}
	return r.machine(holders[0])
}

func TestTheVirtualIPFollowsTheClustersLife(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.adopt(withVirtualIP)
		r.want(!r.machine("w1").Runs(config.VirtualIP), "a worker stands for the address")
		r.world.RunsVirtualIP = true
		r.mustFail("cp1", "status", "no ready API server answers at the virtual IP", "journalctl -u "+config.VirtualIP)
		r.standForVirtualIP(r.machines(cluster.ControlPlane)...)
		first := r.holderAfter(5 * time.Second)
		tests := r.must("cp2", "check").result.([]Test)
		r.want(slices.Contains(tests, Test{Name: "virtual IP"}), "check ran %v", tests)

		first.PowerOff()
		second := r.holderAfter(5 * time.Second)
		first.Boot()
		r.standForVirtualIP(first)
		r.want(r.holderAfter(20*time.Second) == second, "the address went back")

		r.world.Partition(second)
		r.want(r.holderAfter(5*time.Second) != second, "a node that is cut off keeps the address")
		r.world.Partition()
		r.wantHealthy()

		for range 3 {
			r.site = r.site.rotate()
			r.mustAll("certs rotate-ca --kit KITS", r.machines()...)
		}
		removed := r.holderAfter(5 * time.Second)
		others := slices.DeleteFunc(r.machines(cluster.ControlPlane), func(m *fake.Machine) bool { return m == removed })
		r.must(others[0].Name, "remove "+removed.Name)
		r.settle()
		last := r.holderAfter(5 * time.Second)
		r.want(last != removed, "a removed node keeps the address")

		must(0, r.world.FillEtcd(false))
		r.want(r.holderAfter(20*time.Second) == last, "a full etcd moved the address")
	})
}

func TestAVirtualIPThatCannotBeHeldIsRefusedBeforeAnyChange(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.world.Add("printer", virtualAddress)
		for address, want := range map[string]string{
			virtualAddress: "another host answers for the virtual IP 10.0.0.100, from the hardware address printer",
			"10.0.1.100":   "not a host's address on this node's link, which has [10.0.0.0/24]",
		} {
			r.editSite(func(f *clusterFile) { f.more = "api: {virtualIP: " + address + "}\n" })
			r.wantText(r.mustFail("cp1", upWithKits, "--waive virtual-ip").output, want)
			r.mustFail("cp1", "repair --kit KITS", "nothing was changed", want, "set api.virtualIP to a free address")
			r.want(!r.machine("cp1").Runs(config.VirtualIP), "the service runs")
		}
	})
}

func TestTheOptionalServicesComeAndGoWithTheirFields(t *testing.T) {
	scenario(t, single, func(r *rig) {
		cp1 := r.machine("cp1")
		units := []string{config.VirtualIP, config.HealthPort, config.Metrics}
		r.adopt("api: {virtualIP: 10.0.0.99, healthPort: 8080}\nmetrics: {port: 9180}\n")
		for _, unit := range units {
			r.want(cp1.Runs(unit), "%s does not run", unit)
		}
		r.editSite(func(f *clusterFile) { f.more = withVirtualIP })
		r.wantText(r.changesOnCP1(upWithKits), "start kubeferry-virtual-ip")
		r.want(len(r.world.Holders("10.0.0.99")) == 0 && r.holderAfter(0) == cp1, "the address did not change")
		r.adopt("")
		for _, unit := range units {
			r.want(!cp1.Runs(unit) && cp1.Text(config.UnitDir+unit) == "", "%s is still there", unit)
		}
	})
}
