package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// DefaultCheckTimeout is how long Check gives a test to pass when Options do not.
const DefaultCheckTimeout = time.Minute

// Test is one result of Check. It passed if Error is empty.
type Test struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
}

// Check tests what this node's credentials can reach: from a control plane,
// every API server and etcd member, the nodes, DNS and traffic between pods.
func Check(ctx context.Context, opts Options) ([]Test, error) {
	if opts.Timeout == 0 {
		opts.Timeout = DefaultCheckTimeout
	}
	m, err := look(opts)
	if err != nil {
		return nil, err
	}
	defer m.close()
	if err := m.requireKit(); err != nil {
		return nil, err
	}
	waits := m.serverWaits()
	if m.node.Kubernetes() {
		waits = append(waits, step.Wait{For: "nodes", Probe: m.nodesReady}, m.dns())
		waits[len(waits)-1].For = "dns"
	}
	tests := make([]Test, len(waits))
	_ = parallel.Each(ctx, len(waits), waits, func(i int, w step.Wait) error {
		tests[i] = result(w.For, m.run.Until(ctx, w))
		return nil
	})
	if m.node.Has(cluster.ControlPlane) {
		tests = append(tests, result("pod-to-pod traffic", m.withAPI(m.probePods)(ctx)))
	} else {
		m.out.Linef("note: only a control plane can test the whole cluster")
	}
	return tests, context.Cause(ctx)
}

func result(name string, err error) Test {
	if err != nil {
		return Test{name, err.Error()}
	}
	return Test{Name: name}
}

func (m *machine) serverWaits() (waits []step.Wait) {
	for _, n := range m.node.Cluster.Nodes {
		if n.Has(cluster.Etcd) && m.isServer() {
			waits = append(waits, step.Wait{For: "etcd on " + n.Name, Explain: m.explainEtcd, Probe: m.withEtcd(func(ctx context.Context, c *etcd.Client) error {
				return c.HealthyAt(ctx, n.Address)
			})})
		}
		if n.Has(cluster.ControlPlane) && m.node.Kubernetes() {
			waits = append(waits, step.Wait{For: "API server on " + n.Name, Explain: m.explainAPI, Probe: func(ctx context.Context) error { return m.apiReady(ctx, n) }})
		}
	}
	return waits
}

// serversHealthy says which etcd members and API servers do not answer now.
func (m *machine) serversHealthy(ctx context.Context) error {
	waits := m.serverWaits()
	return parallel.Each(ctx, len(waits), waits, func(_ int, w step.Wait) error {
		if err := w.Probe(ctx); err != nil {
			return fmt.Errorf("%s: %w", w.For, err)
		}
		return nil
	})
}

// nodesReady says which nodes are not Ready. A worker may see only itself.
func (m *machine) nodesReady(ctx context.Context) error {
	return m.withAPI(func(ctx context.Context, api *kube.Client) error {
		if !m.node.Has(cluster.ControlPlane) {
			node, err := api.Node(ctx, m.node.Name)
			if err != nil {
				return err
			}
			return kube.NodeReady(node)
		}
		nodes, err := api.Nodes(ctx, "")
		errs := []error{err}
		for _, node := range nodes {
			errs = append(errs, kube.NodeReady(node))
		}
		return errors.Join(errs...)
	})(ctx)
}

func (m *machine) healthy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if err := m.serversHealthy(ctx); err != nil || !m.node.Kubernetes() {
		return err
	}
	return m.nodesReady(ctx)
}
