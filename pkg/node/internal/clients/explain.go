package clients

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/peer"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// ExplainEtcd says what is wrong with each other etcd node.
func (p *Pool) ExplainEtcd(ctx context.Context) string {
	port := etcd.ClientPort
	if p.node.Has(cluster.Etcd) {
		port = etcd.PeerPort
	}
	return p.explain(ctx, cluster.Etcd, kit.EtcdCA, "etcd", port)
}

// ExplainAPI says what is wrong with each other control plane.
func (p *Pool) ExplainAPI(ctx context.Context) string {
	return p.explain(ctx, cluster.ControlPlane, kit.KubernetesCA, "the API server", config.APIPort)
}

func (p *Pool) explain(ctx context.Context, role cluster.Role, authority, service, port string) string {
	id, err := p.Identity(authority)
	if err != nil {
		return err.Error()
	}
	var targets []peer.Target
	for _, n := range p.node.Others(role) {
		targets = append(targets, peer.Target{
			Name:     n.Name,
			Service:  service,
			Address:  n.Address,
			Port:     port,
			Siblings: []string{etcd.ClientPort, etcd.PeerPort, config.APIPort, "10250", "22"},
		})
	}
	return p.host.Peers.Explain(ctx, id, targets)
}

// ExplainPods describes those of some pods that are not ready. A worker can see only its own.
func (p *Pool) ExplainPods(of kube.PodFilter) func(context.Context) string {
	return func(ctx context.Context) string { return p.troubles(ctx, of) }
}

func (p *Pool) troubles(ctx context.Context, of kube.PodFilter) string {
	api, err := p.API()
	if err != nil {
		return ""
	}
	if !p.node.Has(cluster.ControlPlane) {
		return api.Troubles(ctx, p.node.Name, of)
	}
	troubles := api.Troubles(ctx, "", of)
	for _, a := range p.node.Kit.Cluster.Addons { // An application's log may quote them.
		troubles = addon.Site{Values: a.Values, Patches: a.Patches}.Hide(troubles)
	}
	return troubles
}
