package node

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Nodes report where they are allowed to write: control planes and etcd nodes
// in etcd, and workers on their own Node. Only control planes can read both.
const (
	reportsPrefix    = "/kubeferry/reports/"
	reportAnnotation = "kubeferry.io/report"
	// allWorkers is the name under which control planes speak for the workers to the etcd nodes.
	allWorkers = "(workers)"
)

func encodeReport(r rollout.Report) string {
	data, _ := json.Marshal(r) // It holds only strings and a number.
	return string(data)
}

func decodeReport(text string) (r rollout.Report) {
	_ = json.Unmarshal([]byte(text), &r) // An unreadable report is none.
	return r
}

// post saves this node's report and tells the others.
func (m *machine) post(ctx context.Context) error {
	if err := m.save(); err != nil {
		return err
	}
	report := encodeReport(m.state.Report)
	w := step.Wait{For: "the cluster to take this node's report", Explain: m.explainAPI, Probe: m.withAPI(func(ctx context.Context, api *kube.Client) error {
		return api.PatchNode(ctx, m.node.Name, kube.Annotate(reportAnnotation, &report))
	})}
	if m.isServer() {
		w.Explain, w.Probe = m.explainEtcd, m.withEtcd(func(ctx context.Context, c *etcd.Client) error { return c.Put(ctx, reportsPrefix+m.node.Name, report) })
	}
	return m.run.Until(ctx, w)
}

// board is every report that this node can read.
type board struct {
	nodes []rollout.Node
	// objects are the Kubernetes nodes, on a control plane.
	objects []corev1.Node
	relayed rollout.Report
}

func (m *machine) readBoard(ctx context.Context) (b board, err error) {
	c, err := m.etcd()
	if err != nil {
		return b, err
	}
	reports, err := c.List(ctx, reportsPrefix)
	if err != nil {
		return b, err
	}
	b.relayed = decodeReport(reports[allWorkers])
	servers := m.node.Cluster.With(cluster.Etcd, cluster.ControlPlane)
	for _, n := range servers {
		b.nodes = append(b.nodes, rollout.Node{
			Name: n.Name, Etcd: n.Has(cluster.Etcd), ControlPlane: n.Has(cluster.ControlPlane), Worker: n.Has(cluster.Worker), Report: decodeReport(reports[n.Name]),
		})
	}
	if !m.node.Has(cluster.ControlPlane) {
		return b, nil
	}
	err = m.withAPI(func(ctx context.Context, api *kube.Client) (err error) {
		b.objects, err = api.Nodes(ctx, "")
		return err
	})(ctx)
	for _, o := range b.objects {
		if !slices.ContainsFunc(servers, named(o.Name)) {
			b.nodes = append(b.nodes, rollout.Node{Name: o.Name, Worker: true, Report: decodeReport(o.Annotations[reportAnnotation])})
		}
	}
	return b, err
}
