package readiness

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// The service sends each query to a CoreDNS at random. With this many, one on this
// node cannot hide that another node's is out of reach: the odds are 1 in 8 million.
const (
	podQueries = 32
	mayBeLost  = 2
)

// PodTraffic is the wait for a pod on this node to reach CoreDNS's pods. The host's own queries
// prove less, as they are not forwarded. It takes a pod's address for a moment, so a dry run's plan omits it.
func PodTraffic(s *session.Session, n desired.Node) step.Wait {
	return step.Wait{
		For: "this node's pods to reach other pods",
		Probe: func(ctx context.Context) error {
			return s.Host.Peers.AsPod(ctx, config.FlannelPlugin(), func(resolve host.Resolve) error {
				return queryCoreDNS(ctx, n, resolve)
			})
		},
		Explain: func(ctx context.Context) string {
			if obstacles := hostprep.ForwardObstacles(ctx, s.Host, n); len(obstacles) > 0 {
				return fmt.Sprintf("they are stopped by %s; put rules before it that accept packets from and to %s",
					strings.Join(obstacles, ", "), n.Cluster.Network.Pods)
			}
			return "check that every node forwards " + n.Cluster.Network.Pods +
				", and that the nodes reach each other on UDP 8472\n" + s.Clients.ExplainPods(kube.DNSPod)(ctx)
		},
	}
}

func queryCoreDNS(ctx context.Context, n desired.Node, resolve host.Resolve) error {
	network := n.Cluster.Network
	server := net.JoinHostPort(network.DNSAddress().String(), "53")
	lost := 0
	for range podQueries {
		queryCtx, cancel := context.WithTimeout(ctx, time.Second)
		err := resolve(queryCtx, server, "kubernetes.default.svc."+network.Domain+".")
		cancel()
		if err != nil {
			lost++
		}
		if lost > mayBeLost {
			return fmt.Errorf("a pod's queries to CoreDNS at %s go unanswered", server)
		}
	}
	return nil
}
