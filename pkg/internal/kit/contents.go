package kit

import (
	"net"
	"slices"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Names of what a kit holds. They follow kubeadm's, below /etc/kubernetes/pki.
const (
	KubernetesCA = "ca"
	EtcdCA       = "etcd/ca"
	FrontProxyCA = "front-proxy-ca"

	TokenKey      = "sa.key"
	TokenPublic   = "sa.pub"
	EncryptionKey = "encryption.key"

	Admin             = "admin"
	ControllerManager = "controller-manager"
	Scheduler         = "scheduler"
	Kubelet           = "kubelet"
	KubeletServer     = "kubelet-server"
	EtcdServer        = "etcd/server"
	EtcdPeer          = "etcd/peer"
)

// Authorities lists the three CAs.
func Authorities() []string { return []string{KubernetesCA, EtcdCA, FrontProxyCA} }

// Shared lists the site's files that a node may hold.
func Shared(n cluster.Node) []string {
	var names []string
	if n.Has(cluster.ControlPlane, cluster.Worker) {
		names = append(names, KubernetesCA+".crt")
	}
	if n.Has(cluster.ControlPlane, cluster.Etcd) { // With the key, they renew their certificates unaided.
		names = append(names, EtcdCA+".crt", EtcdCA+".key")
	}
	if n.Has(cluster.ControlPlane) {
		names = append(names, KubernetesCA+".key", FrontProxyCA+".crt", FrontProxyCA+".key", TokenKey, TokenPublic, EncryptionKey)
	}
	return names
}

// Leaf is a certificate that a node needs.
type Leaf struct {
	Name, Authority string
	Request         pki.Request
}

// AdminRequest is the administrator. Unlike system:masters, the group's rights can be revoked.
func AdminRequest() pki.Request {
	return pki.Request{Name: "kubernetes-admin", Groups: []string{"kubeadm:cluster-admins"}}
}

// Leaves lists the certificates that a node's roles need.
func Leaves(c *cluster.Cluster, n cluster.Node) []Leaf {
	var leaves []Leaf
	if n.Has(cluster.Etcd) {
		member := pki.Request{Name: n.Name, Hosts: []string{n.Name, n.Address, "localhost", "127.0.0.1"}}
		leaves = append(leaves, Leaf{EtcdServer, EtcdCA, member}, Leaf{EtcdPeer, EtcdCA, member})
	}
	if n.Has(cluster.ControlPlane) {
		leaves = append(leaves,
			Leaf{"apiserver", KubernetesCA, pki.Request{Name: "kube-apiserver", Hosts: apiNames(c)}},
			Leaf{"apiserver-kubelet-client", KubernetesCA, pki.Request{Name: "kube-apiserver-kubelet-client"}},
			Leaf{"apiserver-etcd-client", EtcdCA, pki.Request{Name: "kube-apiserver-etcd-client"}},
			Leaf{"front-proxy-client", FrontProxyCA, pki.Request{Name: "front-proxy-client"}},
			Leaf{ControllerManager, KubernetesCA, pki.Request{Name: "system:kube-controller-manager"}},
			Leaf{Scheduler, KubernetesCA, pki.Request{Name: "system:kube-scheduler"}},
			Leaf{Admin, KubernetesCA, AdminRequest()})
	}
	if n.Has(cluster.ControlPlane, cluster.Worker) {
		leaves = append(leaves, Leaf{Kubelet, KubernetesCA, pki.Request{Name: "system:node:" + n.Name, Groups: []string{"system:nodes"}}})
		leaves = append(leaves, Leaf{KubeletServer, KubernetesCA, ServingRequest(n)})
	}
	return leaves
}

func apiNames(c *cluster.Cluster) []string {
	names := slices.Concat(c.API.Names, []string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Network.Domain,
		c.Network.APIAddress().String(), "localhost", "127.0.0.1",
	})
	if c.API.VirtualIP != "" {
		names = append(names, c.API.VirtualIP)
	}
	if host, _, err := net.SplitHostPort(c.API.Endpoint); err == nil {
		names = append(names, host)
	}
	for _, n := range c.With(cluster.ControlPlane) {
		names = append(names, n.Name, n.Address)
	}
	return names
}

// New issues a node's kit from the site's secrets. servers is the cluster's
// control planes and etcd nodes, which callers find once for all kits.
func New(site Site, secrets filetar.Files, c *cluster.Cluster, servers []cluster.Node, n cluster.Node) (*Kit, error) {
	k := &Kit{Site: site, Node: n, Cluster: viewOf(c, servers, n), Files: filetar.Files{}}
	for _, name := range Shared(n) {
		k.Files[name] = secrets[name]
	}
	if ring, has := secrets[KeyringFile]; has && n.Has(cluster.ControlPlane) {
		k.Files[KeyringFile] = ring
	}
	all := Kit{Files: secrets}
	for _, leaf := range Leaves(c, n) {
		if leaf.Name == KubeletServer {
			leaf.Request.Units = []string{generationUnit + strconv.Itoa(site.Generation)}
		}
		p, err := all.Authority(leaf.Authority).Issue(leaf.Request, c.Certificates.Lifetime())
		if err != nil {
			return nil, err
		}
		k.Files[leaf.Name+".crt"], k.Files[leaf.Name+".key"] = p.Cert, p.Key
	}
	return k, nil
}
