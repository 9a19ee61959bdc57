package config

import (
	"fmt"
	"net"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// ProxyEnvironment is a file of its own, as every user can read a unit's Environment= through systemd.
const ProxyEnvironment = "/etc/containerd/proxy.env"

// ProxyFile returns containerd's proxy variables. Network plugins inherit them, and must still reach the API.
func ProxyFile(c *cluster.Cluster) ledger.File {
	direct := []string{"localhost", "127.0.0.0/8", c.Network.Pods, c.Network.Services, ".svc", "." + c.Network.Domain}
	endpoint, _, err := net.SplitHostPort(c.API.Endpoint)
	if err == nil {
		direct = append(direct, endpoint)
	}
	for _, n := range c.Nodes {
		direct = append(direct, n.Name, n.Address)
	}
	direct = append(direct, c.Proxy.NoProxy...)
	text := fmt.Appendf(nil, "HTTP_PROXY=%s\nHTTPS_PROXY=%[1]s\nNO_PROXY=%s\n", c.Proxy.URL, strings.Join(direct, ","))
	return secret(ProxyEnvironment, text, Containerd)
}
