package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// clusterUp holds a worker back until a control plane has made its place. A
// kubelet that starts sooner backs off, and so joins later.
func (m *machine) clusterUp() step.Wait {
	return step.Wait{For: "the control plane", Explain: m.explainAPI, Probe: func(ctx context.Context) error {
		err := m.withAPI(func(ctx context.Context, api *kube.Client) error {
			r, err := readRecord(ctx, api)
			return errors.Join(err, m.sameRelease(r))
		})(ctx)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("no API server is ready behind %s", config.Endpoint(m.node.Cluster))
		}
		return err
	}}
}

func (m *machine) containerdUp() step.Wait {
	return m.watching(step.Wait{For: "containerd", Probe: func(ctx context.Context) error {
		if !m.active(ctx, config.Containerd) {
			return errors.New("it is not running; `systemctl start containerd` starts it")
		}
		return nil
	}}, config.Containerd)
}

func (m *machine) subnet() step.Wait {
	return m.watching(step.Wait{For: "this node's share of the pod network", Explain: m.explainPods, Probe: func(context.Context) error {
		if !host.Exists("/run/flannel/subnet.env") {
			return errors.New("flannel has not started here")
		}
		return nil
	}}, config.Kubelet, config.Containerd)
}

func (m *machine) nodeReady() step.Wait {
	return m.watching(step.Wait{For: "the node to be Ready", Explain: m.explainPods, Probe: m.withAPI(func(ctx context.Context, api *kube.Client) error {
		// The Node stays Ready for a while after its kubelet dies, so ask both.
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort(m.node.Address, "10250"))
		if err != nil {
			return fmt.Errorf("the kubelet does not answer: %w", err)
		}
		_ = conn.Close()
		node, err := api.Node(ctx, m.node.Name)
		if err != nil {
			return err
		}
		for _, f := range m.share(m.state.Node).Files {
			if have := node.Status.NodeInfo.KubeletVersion; f.Core && f.Name == "kubelet" && m.state.Target != "" && have != f.Version {
				return fmt.Errorf("the node still reports kubelet %s", have)
			}
		}
		return kube.NodeReady(node)
	})}, config.Kubelet, config.Containerd)
}

func (m *machine) dns() step.Wait {
	return step.Wait{For: "the cluster's DNS", Explain: m.explainPods, Probe: func(ctx context.Context) (err error) {
		for range 3 { // One lost packet is no fault.
			if err = resolve(ctx, m.node.Cluster.Network); err == nil {
				break
			}
		}
		return err
	}}
}

// resolve asks CoreDNS through its service, which takes kube-proxy and the pod network too.
func resolve(ctx context.Context, network cluster.Network) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	server := net.JoinHostPort(network.DNSAddress().String(), "53")
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, protocol, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, protocol, server)
	}}
	if _, err := resolver.LookupNetIP(ctx, "ip4", "kubernetes.default.svc."+network.Domain+"."); err != nil {
		return fmt.Errorf("%s does not answer; if CoreDNS's pods are ready, check that the nodes can reach each other on UDP 8472", server)
	}
	return nil
}
