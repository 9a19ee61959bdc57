package readiness

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Knock says why a node's port cannot be connected to.
func Knock(ctx context.Context, s *session.Session, n cluster.Node, port string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return s.Host.Peers.Dial(ctx, net.JoinHostPort(n.Address, port))
}

// HostIsUp reports whether a node accepts or refuses a connection to one of the ports of its roles.
func HostIsUp(ctx context.Context, s *session.Session, n cluster.Node) bool {
	var ports []string
	for role, port := range map[cluster.Role]string{
		cluster.Etcd: etcd.ClientPort, cluster.ControlPlane: config.APIPort, cluster.Worker: "10250",
	} {
		if n.Has(role) {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	silent := Down(ctx, ports, func(port string) error {
		if err := Knock(ctx, s, n, port); !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
		return nil
	})
	return len(silent) < len(ports)
}
