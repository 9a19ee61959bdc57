// Package clients connects a node to etcd and the API, with the identities that its kit allows.
package clients

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// Pool connects on first use. It is safe for concurrent use.
type Pool struct {
	host host.Host
	node desired.Node

	mu         sync.Mutex
	identities map[string]pki.Identity
	api        map[string]kube.API
	etcd       etcd.Client
	links      map[link.Realm]link.Client
}

// New returns a node's pool.
func New(h host.Host, n desired.Node) *Pool {
	return &Pool{
		host:       h,
		node:       n,
		identities: map[string]pki.Identity{},
		api:        map[string]kube.API{},
		links:      map[link.Realm]link.Client{},
	}
}

// Close drops the connections. The pool connects again, with the credentials of that time, if it is used again.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.api {
		c.Close()
	}
	clear(p.api)
	for _, c := range p.links {
		c.CloseIdleConnections()
	}
	clear(p.links)
	clear(p.identities)
	if p.etcd != nil {
		p.etcd.Close()
		p.etcd = nil
	}
}

// Identity is this run's identity under a CA. Where the node has the CA's key
// it is issued in memory, so it works when those on disk have expired.
func (p *Pool) Identity(authority string) (pki.Identity, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.identity(authority)
}

func (p *Pool) identity(authority string) (id pki.Identity, err error) {
	if known, has := p.identities[authority]; has {
		return known, nil
	}
	ca := p.node.Kit.Authority(authority)
	id.Trust = ca.Cert
	if len(ca.Key) == 0 {
		id.Pair = certs.KubeletPair(p.host.Files, p.node)
	} else {
		request := pki.Request{Name: "kubeferry:" + p.node.Name, Groups: []string{"system:masters"}}
		if authority == kit.EtcdCA { // It also answers on etcd's peer port.
			request.Hosts = []string{p.node.Address}
		}
		id.Pair, err = ca.Issue(request, 7*24*time.Hour)
	}
	if err == nil {
		p.identities[authority] = id
	}
	return id, err
}

// IdentityIn is this run's identity towards other nodes' bundle services.
func (p *Pool) IdentityIn(realm link.Realm) (pki.Identity, error) {
	switch {
	case realm == link.Kubernetes && p.node.Kubernetes():
		return p.Identity(kit.KubernetesCA)
	case realm == link.Etcd && p.node.IsServer():
		return p.Identity(kit.EtcdCA)
	}
	return pki.Identity{}, errors.New("the two nodes have no CA in common")
}

// Link returns a client of other nodes' bundle services.
func (p *Pool) Link(realm link.Realm) (link.Client, error) {
	id, err := p.IdentityIn(realm)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.links[realm]; c != nil {
		return c, nil
	}
	c, err := p.host.Peers.Link(id, realm)
	if err == nil {
		p.links[realm] = c
	}
	return c, err
}

// APIAt returns a client of the server at a URL.
func (p *Pool) APIAt(server string) (kube.API, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.api[server]; c != nil {
		return c, nil
	}
	id, err := p.identity(kit.KubernetesCA)
	if err != nil {
		return nil, err
	}
	c, err := p.host.Peers.API(id, server)
	if err == nil {
		p.api[server] = c
	}
	return c, err
}

// API returns a client of the cluster's endpoint.
func (p *Pool) API() (kube.API, error) { return p.APIAt("https://" + config.Endpoint(p.node.Cluster)) }

// Workers lists the cluster's Kubernetes nodes on a control plane, whose kit may be older than some. It may be empty.
func (p *Pool) Workers(ctx context.Context) (workers []cluster.Node) {
	api, err := p.API()
	if err != nil || !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	objects, _ := api.Nodes(ctx, "")
	for _, o := range objects {
		workers = append(workers, AsWorker(o))
	}
	return workers
}

// AsWorker describes a Kubernetes node that no kit at hand lists.
func AsWorker(o corev1.Node) cluster.Node {
	n := cluster.Node{Name: o.Name, Roles: []cluster.Role{cluster.Worker}}
	for _, a := range o.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			n.Address = cmp.Or(n.Address, a.Address)
		}
	}
	return n
}

// APIReady says why one control plane's API server is not ready.
func (p *Pool) APIReady(ctx context.Context, n cluster.Node) error {
	api, err := p.APIAt(config.DirectAPI(n))
	if err != nil {
		return err
	}
	return api.Ready(ctx)
}

// Etcd returns a client of all the etcd nodes.
func (p *Pool) Etcd() (etcd.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.etcd != nil {
		return p.etcd, nil
	}
	id, err := p.identity(kit.EtcdCA)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, n := range p.node.Cluster.With(cluster.Etcd) {
		addresses = append(addresses, n.Address)
	}
	p.etcd, err = p.host.Peers.Etcd(id, addresses...)
	return p.etcd, err
}

// EtcdAt returns a client of some members alone. The caller closes it.
func (p *Pool) EtcdAt(addresses ...string) (etcd.Client, error) {
	id, err := p.Identity(kit.EtcdCA)
	if err != nil {
		return nil, err
	}
	return p.host.Peers.Etcd(id, addresses...)
}
