package node

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/peer"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func (m *machine) isServer() bool { return m.node.Has(cluster.Etcd, cluster.ControlPlane) }

// identity is this run's TLS identity under a CA. Where the node has the CA's
// key, it is issued in memory, so it works when those on disk have expired.
func (m *machine) identity(authority string) (*tls.Config, error) {
	ca := m.kit.Authority(authority)
	if len(ca.Key) == 0 {
		for _, leaf := range kit.Leaves(m.node.Cluster, m.node.Node) {
			if installed := m.installedPair(leaf.Name); leaf.Name == kit.Kubelet && ca.Check(installed, leaf.Request) == nil {
				return pki.Client(ca.Cert, installed)
			}
		}
		return pki.Client(ca.Cert, m.kit.Pair(kit.Kubelet))
	}
	p, err := ca.Issue(pki.Request{Name: "kubeferry:" + m.node.Name, Groups: []string{"system:masters"}}, 7*24*time.Hour)
	if err != nil {
		return nil, err
	}
	return pki.Client(ca.Cert, p)
}

func (m *machine) apiAt(server string) (*kube.Client, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.apiClients[server]; c != nil {
		return c, nil
	}
	identity, err := m.identity(kit.KubernetesCA)
	if err != nil {
		return nil, err
	}
	c, err := kube.New(server, identity)
	if err == nil {
		m.apiClients[server] = c
	}
	return c, err
}

// withAPI makes a probe of a function that needs the API.
func (m *machine) withAPI(do func(context.Context, *kube.Client) error) func(context.Context) error {
	return func(ctx context.Context) error {
		api, err := m.apiAt("https://" + config.Endpoint(m.node.Cluster))
		if err != nil {
			return err
		}
		return do(ctx, api)
	}
}

func (m *machine) apiReady(ctx context.Context, n cluster.Node) error {
	api, err := m.apiAt(config.DirectAPI(n))
	if err != nil {
		return err
	}
	return api.Ready(ctx)
}

func (m *machine) etcd() (*etcd.Client, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.etcdClient != nil {
		return m.etcdClient, nil
	}
	identity, err := m.identity(kit.EtcdCA)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, n := range m.node.Cluster.With(cluster.Etcd) {
		addresses = append(addresses, n.Address)
	}
	m.etcdClient, err = etcd.New(identity, addresses...)
	return m.etcdClient, err
}

// withEtcd makes a probe of a function that needs etcd.
func (m *machine) withEtcd(do func(context.Context, *etcd.Client) error) func(context.Context) error {
	return func(ctx context.Context) error {
		c, err := m.etcd()
		if err != nil {
			return err
		}
		return do(ctx, c)
	}
}

func (m *machine) disconnect() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.apiClients {
		c.Close()
	}
	clear(m.apiClients)
	if m.etcdClient != nil {
		m.etcdClient.Close()
		m.etcdClient = nil
	}
}

// explainPeers says what is wrong with each other node that has a role.
func (m *machine) explainPeers(ctx context.Context, role cluster.Role) string {
	authority, service, port := kit.KubernetesCA, "the API server", config.APIPort
	if role == cluster.Etcd {
		authority, service, port = kit.EtcdCA, "etcd", etcd.ClientPort
		if m.node.Has(cluster.Etcd) {
			port = etcd.PeerPort
		}
	}
	identity, err := m.identity(authority)
	if err != nil {
		return err.Error()
	}
	var targets []peer.Target
	for _, n := range m.node.Cluster.With(role) {
		if n.Name != m.node.Name {
			targets = append(targets, peer.Target{
				Name: n.Name, Service: service, Address: n.Address, Port: port, TLS: identity,
				Siblings: []string{etcd.ClientPort, etcd.PeerPort, config.APIPort, "10250", "22"},
			})
		}
	}
	return peer.Explain(ctx, targets)
}

func (m *machine) explainEtcd(ctx context.Context) string { return m.explainPeers(ctx, cluster.Etcd) }

func (m *machine) explainAPI(ctx context.Context) string {
	return m.explainPeers(ctx, cluster.ControlPlane)
}

// explainPods describes the pods that are not ready: this node's, or on a control plane all.
func (m *machine) explainPods(ctx context.Context) (text string) {
	_ = m.withAPI(func(ctx context.Context, api *kube.Client) error {
		if m.node.Has(cluster.ControlPlane) {
			text = api.Troubles(ctx, "")
		} else {
			text = api.Troubles(ctx, m.node.Name)
		}
		return nil
	})(ctx)
	return text
}
