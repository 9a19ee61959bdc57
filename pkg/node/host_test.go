package node

import (
	"net/netip"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func routeVia(network string) host.Route {
	return host.Route{Network: netip.MustParsePrefix(network), Gateway: netip.MustParseAddr("10.0.0.254")}
}

func hasServiceRoute(m *fake.Machine) bool {
	return m.HasRoute(host.Route{
		Network: netip.MustParsePrefix("10.96.0.0/12"), Source: netip.MustParseAddr(m.Address), Link: fake.Link,
	})
}

func TestTheServiceRouteIsThereOnlyWhileNoOtherCoversIt(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		r.want(hasServiceRoute(m), "a host with no default route has no service route")

		m.AddRoute(host.Route{Network: netip.MustParsePrefix("0.0.0.0/0"), Discards: true})
		r.settle()
		r.want(hasServiceRoute(m), "a blackhole was taken for a route to the services")

		m.AddRoute(routeVia("0.0.0.0/0"))
		r.settle()
		r.want(!hasServiceRoute(m), "the service route hides the site's servers behind the default route")
		r.wantHealthy()

		m.RemoveRoute(routeVia("0.0.0.0/0"))
		r.settle()
		r.want(hasServiceRoute(m), "the service route did not return when the default route went")
	})
}

func TestTheAgentSwitchesForwardingOnAgain(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		forwarding := host.SysctlPath("net.ipv4.ip_forward")
		m.Edit(func(disk *memfs.Tree) { disk.Put(forwarding, "0") })
		r.settle()
		r.want(m.Text(forwarding) == "1", "forwarding stays off")
	})
}

func withFile(path, text string) func(*fake.Machine) {
	return func(m *fake.Machine) { m.Edit(func(disk *memfs.Tree) { disk.Put(path, text) }) }
}

func TestPreflightNamesWhatWouldBreakANewNode(t *testing.T) {
	const dropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
	for want, spoil := range map[string]func(*fake.Machine){
		"the route to 10.100.0.0/16 via 10.0.0.254 overlaps network.services": func(m *fake.Machine) {
			m.AddRoute(routeVia("10.100.0.0/16"))
		},
		"the route that discards 10.96.0.0/16 overlaps network.services": func(m *fake.Machine) {
			m.AddRoute(host.Route{Network: netip.MustParsePrefix("10.96.0.0/16"), Discards: true})
		},
		"the name server 10.244.0.53 overlaps network.pods": withFile("/etc/resolv.conf", "nameserver 10.244.0.53\r\n"),
		"from /etc/cni/net.d/87-podman.conflist":            withFile("/etc/cni/net.d/87-podman.conflist", "{}"),
		dropIn + " would replace":                           withFile(dropIn, "[Service]\nExecStart=\n"),
	} {
		t.Run(want, func(t *testing.T) {
			blankScenario(t, clusterFile{nodes: single.nodes}, func(r *rig) {
				m := r.machine("cp1")
				spoil(m)
				r.wantText(r.mustFail("cp1", upWithKits, "failed preflight").output, want)
				r.want(len(m.Files(config.Bin)) == 0, "programs were installed")
			})
		})
	}
}
