package teardown

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// standIn is a valid cluster file, for its defaults.
const standIn = `{apiVersion: kubeferry/v1, kind: Cluster, name: unknown,
  nodes: [{name: unknown, address: 192.0.2.1, roles: [etcd, control-plane, worker]}]}`

// describe returns the node by its kit. If that is lost, the units tell its roles and its data folders.
func describe(s *session.Session) (desired.Node, error) {
	if s.Kit != nil {
		return s.Node(), nil
	}
	c, err := cluster.Parse("a stand-in for the lost kit", []byte(standIn))
	if err != nil {
		return desired.Node{}, err
	}
	self := &c.Nodes[0]
	self.Roles = nil
	if dir, ours := dataDir(s.Host, config.Etcd); ours {
		self.Roles = append(self.Roles, cluster.Etcd)
		c.Etcd.DataDir = cmp.Or(dir, c.Etcd.DataDir)
		_, c.Etcd.SeparateEvents = dataDir(s.Host, config.EtcdEvents)
	}
	if dir, ours := dataDir(s.Host, config.Containerd); ours {
		self.Roles = append(self.Roles, cluster.ControlPlane, cluster.Worker)
		c.Containerd.DataDir = cmp.Or(dir, c.Containerd.DataDir)
		dir, _ = dataDir(s.Host, config.Kubelet)
		c.Kubelet.DataDir = cmp.Or(dir, c.Kubelet.DataDir)
	}
	self.Address = cmp.Or(routedFrom(s.Host, c.Network.Services), self.Address)
	parts := &state.State{Parts: s.State.Parts}
	return desired.New(&kit.Kit{Node: *self, Cluster: c}, parts, s.Bundles), nil
}

var requiredMount = regexp.MustCompile(`(?m)^RequiresMountsFor=(.*)$`)

// dataDir returns the folder that a unit waits for, and whether kubeferry wrote the unit.
func dataDir(h host.Host, unit string) (dir string, ours bool) {
	text := h.Text(config.UnitDir + unit)
	if m := requiredMount.FindStringSubmatch(text); m != nil {
		dir = systemd.Unquote(m[1])
	}
	return dir, strings.Contains(text, component.NoProxy)
}

// routedFrom returns the source of the route for a network, or "".
func routedFrom(h host.Host, network string) string {
	routes, _ := h.Network.Routes()
	for _, r := range routes {
		if r.Network.String() == network && r.Source.IsValid() {
			return r.Source.String()
		}
	}
	return ""
}
