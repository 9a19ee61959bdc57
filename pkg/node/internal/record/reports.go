package record

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// Nodes report where they are allowed to write: servers in etcd, and workers
// on their own Node. Only control planes can read both.
const (
	Reports          Folder[turns.Report] = "/kubeferry/reports/"
	ReportAnnotation string               = "kubeferry.io/report"
	// SeedAnnotation holds the serving certificate from a worker's kit, for control planes whose own kits are older.
	SeedAnnotation string = "kubeferry.io/serving-seed"
	// AllWorkers is the name under which control planes speak for the workers to the etcd nodes.
	AllWorkers string = "(workers)"
)

// Post saves this node's report and tells the others.
func Post(ctx context.Context, s *session.Session) error {
	if err := s.Save(); err != nil {
		return err
	}
	const what = "the cluster to take this node's report"
	n := s.Node()
	if n.IsServer() {
		return s.UntilEtcd(ctx, what, func(ctx context.Context, c etcd.Client) error {
			return Reports.Key(n.Name).Set(ctx, c, false, s.State.Report)
		})
	}
	patch := kube.Annotate(ReportAnnotation, new(encode(s.State.Report)))
	if seed := s.Own.Pair(kit.KubeletServer).Cert; len(seed) > 0 {
		patch.Metadata.Annotations[SeedAnnotation] = new(string(seed))
	}
	return s.UntilAPI(ctx, what, func(ctx context.Context, api kube.API) error {
		return api.PatchNode(ctx, n.Name, patch)
	})
}

// NodeReports is every report that a server can read.
type NodeReports struct {
	Nodes []turns.Node
	// Objects are the Kubernetes nodes that kubeferry installed, on a control plane.
	Objects []corev1.Node
	Relayed turns.Report
}

// Participant describes a node for the order of an upgrade.
func Participant(n cluster.Node, report turns.Report) turns.Node {
	return turns.Node{
		Name:         n.Name,
		Etcd:         n.Has(cluster.Etcd),
		ControlPlane: n.Has(cluster.ControlPlane),
		Worker:       n.Has(cluster.Worker),
		Report:       report,
	}
}

// ReadReports reads them all.
func ReadReports(ctx context.Context, s *session.Session) (all NodeReports, err error) {
	c, err := s.Clients.Etcd()
	if err != nil {
		return all, err
	}
	reports, err := Reports.All(ctx, c)
	if err != nil {
		return all, err
	}
	all.Relayed = reports[AllWorkers]
	self := s.Node()
	servers := self.Cluster.With(cluster.Etcd, cluster.ControlPlane)
	for _, n := range servers {
		all.Nodes = append(all.Nodes, Participant(n, reports[n.Name]))
	}
	if !self.Has(cluster.ControlPlane) {
		return all, nil
	}
	all.Objects, err = OwnNodes(ctx, s)
	for _, o := range all.Objects {
		if !slices.ContainsFunc(servers, membership.Named(o.Name)) {
			report := decode[turns.Report](o.Annotations[ReportAnnotation])
			all.Nodes = append(all.Nodes, turns.Node{Name: o.Name, Worker: true, Report: report})
		}
	}
	return all, err
}

// OwnNodes lists the Kubernetes nodes, less those that kubeferry did not install and so will never report.
func OwnNodes(ctx context.Context, s *session.Session) ([]corev1.Node, error) {
	api, err := s.Clients.API()
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(ctx, "")
	listed := map[string]bool{}
	for _, n := range s.Node().Cluster.Nodes {
		listed[n.Name] = true
	}
	return slices.DeleteFunc(nodes, func(n corev1.Node) bool {
		return !listed[n.Name] && n.Annotations[ReportAnnotation] == ""
	}), err
}
