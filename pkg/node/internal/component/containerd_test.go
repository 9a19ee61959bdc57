package component

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func TestTheFirstReleaseHasNoRegistryEndpointToName(t *testing.T) {
	n := sampleNode(cluster.Worker)
	n.Base.Kubeferry = "0.1.0"
	for _, f := range must(containerd(n).Files()) {
		if strings.Contains(string(f.Data), registry.Address) {
			t.Errorf("%s names it", f.Path)
		}
	}
}

func TestOnlyContainerdGetsTheProxy(t *testing.T) {
	n := sampleNode(cluster.Worker)
	n.Cluster.Proxy = cluster.Proxy{URL: "http://me:hunter2@proxy:3128", NoProxy: []string{".dc1"}}
	n.Kit.Cluster = n.Cluster
	var environment, unit string
	for _, f := range filesOf(n) {
		text := string(f.Data)
		if strings.Contains(text, "hunter2") && f.Secret && f.Mode == 0o600 {
			environment = text
		} else if strings.Contains(text, "hunter2") {
			t.Errorf("%s shows the password", f.Path)
		}
		if strings.Contains(text, config.ProxyEnvironment) {
			expect.Equal(t, "the reader", config.UnitDir+config.Containerd, f.Path)
			unit = text
		}
	}
	for _, direct := range []string{n.Address, n.Cluster.Network.Pods, n.Cluster.Network.Services, ".dc1"} {
		if !strings.Contains(environment, ","+direct) {
			t.Errorf("%s is not in\n%s", direct, environment)
		}
	}
	if strings.Index(unit, "\nUnsetEnvironment=\n") < strings.Index(unit, NoProxy) || unit == "" {
		t.Errorf("systemd would unset the proxy of\n%s", unit)
	}
}
