package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/extras"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Test is one result of Check. It passed if Error is empty.
type Test struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
}

func resultOf(name string, err error) Test {
	if err != nil {
		lines := slices.Compact(strings.Split(err.Error(), "\n")) // One cause may fail every node's probe.
		return Test{name, strings.Join(lines, "\n")}
	}
	return Test{Name: name}
}

// Check tests all that this node's credentials can reach.
func Check(ctx context.Context, s *session.Session) []Test {
	n := s.Node()
	waits := slices.Concat(serverTests(s), virtualIPTests(s), events.Tests(s))
	if n.IsServer() {
		waits = append(waits, etcdDataTest(s))
	}
	if n.Kubernetes() {
		dns := readiness.DNS(s, n)
		dns.For = "dns"
		nodes := func(ctx context.Context) error { return errors.Join(nodesReady(ctx, s), nodesPresent(ctx, s)) }
		waits = append(waits, step.Wait{For: "nodes", Probe: nodes}, dns)
	}
	if n.Has(cluster.ControlPlane) && n.Cluster.API.Authorization != "" {
		waits = append(waits, authorizationTest(s))
	}
	waits = append(waits, extras.Tests(s, n)...)
	tests := make([]Test, len(waits))
	_ = parallel.Each(ctx, len(waits), waits, func(i int, w step.Wait) error {
		tests[i] = resultOf(w.For, s.Run.Until(ctx, w))
		return nil
	})
	if !n.Has(cluster.ControlPlane) {
		s.Out.Linef("note: only a control plane can test the whole cluster")
		return tests
	}
	return append(tests, podTests(ctx, s)...)
}

// whatNext is the advice for a node that fails a test.
func whatNext(s *session.Session, name string) string {
	if name == s.Kit.Node.Name {
		return "run `nodeinstall status` here"
	}
	return readiness.FixOrRemove(name)
}

func serverTest(s *session.Session, service string, n cluster.Node, probe func(context.Context) error) step.Wait {
	name := service + " on " + n.Name
	return step.Wait{For: name, Probe: func(ctx context.Context) error {
		if err := probe(ctx); err != nil {
			return step.Advise(fmt.Errorf("%s: %s", name, step.ChangeOf(err).What), "%s", whatNext(s, n.Name))
		}
		return nil
	}}
}

func apiServerTest(s *session.Session, n cluster.Node) step.Wait {
	w := serverTest(s, "API server", n, func(ctx context.Context) error { return s.Clients.APIReady(ctx, n) })
	w.Explain = s.Clients.ExplainAPI
	return w
}

func authorizationTest(s *session.Session) step.Wait {
	return step.Wait{For: "authorization", Probe: func(ctx context.Context) error {
		for _, n := range s.Node().Cluster.With(cluster.ControlPlane) {
			if s.Clients.APIReady(ctx, n) != nil { // Its own test reports that.
				continue
			}
			if err := readiness.Authorizes(ctx, s, n); err != nil {
				return fmt.Errorf("on %s, %w", n.Name, err)
			}
		}
		return nil
	}}
}

func memberTest(s *session.Session, n cluster.Node) step.Wait {
	serves := s.WithEtcd(func(ctx context.Context, c etcd.Client) error { return c.Serves(ctx, n.Address) })
	w := serverTest(s, "etcd", n, serves)
	w.Explain = s.Clients.ExplainEtcd
	return w
}

func serverTests(s *session.Session) (waits []step.Wait) {
	self := s.Node()
	for _, n := range self.Cluster.Nodes {
		if n.Has(cluster.Etcd) && self.IsServer() {
			waits = append(waits, memberTest(s, n))
		}
		if n.Has(cluster.ControlPlane) && self.Kubernetes() {
			waits = append(waits, apiServerTest(s, n))
		}
	}
	return waits
}

func etcdDataTest(s *session.Session) step.Wait {
	return step.Wait{For: "etcd's alarms and hashes", Probe: func(ctx context.Context) error {
		return etcdops.Inspect(ctx, s).Err()
	}}
}

// Servers says which etcd member or API server does not answer now.
func Servers(ctx context.Context, s *session.Session) error {
	waits := serverTests(s)
	errs := make([]error, len(waits))
	_ = parallel.Each(ctx, len(waits), waits, func(i int, w step.Wait) error {
		errs[i] = w.Probe(ctx)
		return nil
	})
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// Cluster says what this node can see to be wrong with the servers, etcd's data and the nodes.
func Cluster(ctx context.Context, s *session.Session) error {
	n := s.Node()
	if n.IsServer() {
		if err := etcdDataTest(s).Probe(ctx); err != nil {
			return err
		}
	}
	if err := Servers(ctx, s); err != nil || !n.Kubernetes() {
		return err
	}
	return nodesReady(ctx, s)
}

// visibleNodes lists kubeferry's nodes. A worker may see only itself.
func visibleNodes(ctx context.Context, s *session.Session) ([]corev1.Node, error) {
	if s.Kit.Node.Has(cluster.ControlPlane) {
		return record.OwnNodes(ctx, s)
	}
	api, err := s.Clients.API()
	if err != nil {
		return nil, err
	}
	node, err := api.Node(ctx, s.Kit.Node.Name)
	return []corev1.Node{node}, err
}

func nodesReady(ctx context.Context, s *session.Session) error {
	nodes, err := visibleNodes(ctx, s)
	if err != nil {
		return step.Advise(err, "%s", whatNext(s, s.Kit.Node.Name))
	}
	var errs []error
	for _, node := range nodes {
		if err := kube.NodeReady(node); err != nil {
			errs = append(errs, step.Advise(err, "%s", whatNext(s, node.Name)))
		}
	}
	return errors.Join(errs...)
}

// nodesPresent says which nodes of the cluster file have not registered.
func nodesPresent(ctx context.Context, s *session.Session) error {
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return nil
	}
	nodes, err := record.OwnNodes(ctx, s)
	if err != nil {
		return err
	}
	registered := map[string]bool{}
	for _, node := range nodes {
		registered[node.Name] = true
	}
	var errs []error
	for _, n := range s.Node().Cluster.With(cluster.ControlPlane, cluster.Worker) {
		if !registered[n.Name] {
			absent := fmt.Errorf("node %s is in cluster.yaml, and is not registered", n.Name)
			errs = append(errs, step.Advise(absent, "%s", whatNext(s, n.Name)))
		}
	}
	return errors.Join(errs...)
}
