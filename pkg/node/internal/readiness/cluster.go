package readiness

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// AskAControlPlane is the advice on a node that cannot see why the API is away.
const AskAControlPlane = "run `nodeinstall status` on a control plane to see why the API does not answer"

// NodeReady is the wait for this node to be Ready.
func NodeReady(s *session.Session, n desired.Node) step.Wait {
	probe := s.WithAPI(func(ctx context.Context, api kube.API) error {
		// The Node stays Ready for a while after its kubelet dies, so ask both.
		if err := kubeletAnswers(ctx, s, n); err != nil {
			return err
		}
		object, err := api.Node(ctx, n.Name)
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("node %s is not registered", n.Name)
		}
		if err != nil {
			return step.Unknown(err)
		}
		if have := object.Status.NodeInfo.KubeletVersion; s.State.Target != "" && !isKubelet(n, have) {
			return fmt.Errorf("the node still reports kubelet %s", have)
		}
		return kube.NodeReady(object)
	})
	explain := s.Clients.ExplainPods(kube.PodFilter(kube.NetworkPod).On(n.Name))
	w := step.Wait{For: "the node to be Ready", Probe: probe, Explain: explain}
	return Watching(s, w, config.Kubelet, config.Containerd)
}

// isKubelet takes any version for a kubelet that the bundle has from elsewhere.
func isKubelet(n desired.Node, reported string) bool {
	return !slices.ContainsFunc(n.Base.Files, func(f archive.File) bool {
		return f.Core && f.Name == "kubelet" && f.Version != reported
	})
}

// queryLimits are those of the queries in one probe of DNS. A service with no pods yet mostly gives no
// answer at all, so short ones see soonest when it has one. The long one is for a slow host.
var queryLimits = append(slices.Repeat([]time.Duration{200 * time.Millisecond}, 10), time.Second)

// DNS is the wait for CoreDNS to answer through its service, which takes kube-proxy and the pod network too.
func DNS(s *session.Session, n desired.Node) step.Wait {
	network := n.Cluster.Network
	server := net.JoinHostPort(network.DNSAddress().String(), "53")
	resolves := func(ctx context.Context, limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return s.Host.Peers.Resolve(ctx, server, "kubernetes.default.svc."+network.Domain+".") == nil
	}
	explain := func(ctx context.Context) string {
		return cmp.Or(s.Clients.ExplainPods(kube.DNSPod)(ctx),
			"if this lasts, check that the nodes can reach each other on UDP 8472")
	}
	return step.Wait{For: "the cluster's DNS", Explain: explain, Probe: func(ctx context.Context) error {
		for _, limit := range queryLimits {
			if resolves(ctx, limit) {
				return nil
			}
		}
		return fmt.Errorf("%s does not answer", server)
	}}
}

// Down lists those of some nodes or members for which a probe fails. It asks them all at once.
func Down[T any](ctx context.Context, all []T, probe func(T) error) []T {
	up := make([]bool, len(all))
	_ = parallel.Each(ctx, len(all)+1, all, func(i int, item T) error {
		up[i] = probe(item) == nil
		return nil
	})
	var down []T
	for i, item := range all {
		if !up[i] {
			down = append(down, item)
		}
	}
	return down
}

// FixOrRemove is the advice for another node that is down.
func FixOrRemove(name string) string {
	return fmt.Sprintf("start %s if it is off, and run `nodeinstall status` on %[1]s; "+
		"if it is gone for good, run `nodeinstall remove %[1]s` on a control plane", name)
}
