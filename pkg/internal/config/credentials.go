package config

import (
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	encryptionConfig = PKI + "encryption.yaml"
	// signerCert exists as the controller manager signs only from a file with one certificate.
	signerCert = PKI + "ca-signer.crt"
)

// KubeletPair is the link to the kubelet's certificate and key, which the kubelet moves as it renews them.
func (n Node) KubeletPair() string {
	return n.Cluster.Kubelet.DataDir + "/pki/kubelet-client-current.pem"
}

func (n Node) kubeletServerPair() string {
	return n.Cluster.Kubelet.DataDir + "/pki/kubelet-server-current.pem"
}

// LeafPath returns the file that holds a certificate: a kubeconfig, a .pem with its key, or a .crt beside a .key.
func (n Node) LeafPath(name string) string {
	switch name {
	case kit.Admin, kit.ControllerManager, kit.Scheduler:
		return "/etc/kubernetes/" + name + ".conf"
	case kit.Kubelet:
		return n.KubeletPair()
	case kit.KubeletServer:
		return n.kubeletServerPair()
	}
	return PKI + name + ".crt"
}

// KubeletSeed returns the files that give the kubelet one of its two certificates, which it then renews.
func (n Node) KubeletSeed(leaf string, p pki.Pair) []ledger.File {
	current := n.LeafPath(leaf)
	seed := strings.TrimSuffix(current, "current.pem") + "seed.pem"
	return []ledger.File{
		secret(seed, slices.Concat(p.Cert, p.Key), Kubelet),
		{Path: current, Link: seed, Restart: []string{Kubelet}},
	}
}

// Workstation returns a user's kubeconfig for a host outside the cluster. If no address outlives
// the control plane current, it has a context for each control plane too.
func Workstation(c *cluster.Cluster, current cluster.Node, user string, ca []byte, p pki.Pair) ([]byte, error) {
	conf := kube.Kubeconfig{Cluster: c.Name, User: user, Server: PublicAPI(c, current), CA: ca, Pair: p}
	if planes := c.With(cluster.ControlPlane); c.API.VirtualIP == "" && c.API.Endpoint == "" && len(planes) > 1 {
		for _, n := range planes {
			conf.Alternatives = append(conf.Alternatives, kube.Server{Node: n.Name, URL: DirectAPI(n)})
		}
	}
	return conf.Marshal()
}

// Credentials returns the CAs, keys and kubeconfigs, given a pair for each leaf but the kubelet's two.
func (n Node) Credentials(k *kit.Kit, leaves map[string]pki.Pair) ([]ledger.File, error) {
	var files []ledger.File
	add := func(name string, data []byte, restart ...string) {
		if strings.HasSuffix(name, ".key") {
			files = append(files, secret(PKI+name, data, restart...))
		} else {
			files = append(files, ledger.File{Path: PKI + name, Mode: 0o644, Data: data, Secret: true, Restart: restart})
		}
	}
	for _, name := range kit.Shared(n.Node) {
		switch name {
		case kit.EncryptionKey:
			files = append(files, secret(encryptionConfig, encryption(k.Keyring())))
		case kit.EtcdCA + ".crt": // etcd reads its own certificates for each connection, but its CAs once.
			add(name, k.Files[name], n.etcdUnits()...)
		default:
			add(name, k.Files[name])
		}
	}
	ca := k.Authority(kit.KubernetesCA)
	if n.Has(cluster.ControlPlane) {
		add(path.Base(signerCert), ca.Signer())
	}
	for _, leaf := range kit.Leaves(n.Cluster, n.Node) {
		p := leaves[leaf.Name]
		conf := kube.Kubeconfig{Cluster: n.Cluster.Name, User: leaf.Name, Server: "https://" + Endpoint(n.Cluster), CA: ca.Cert, Pair: p}
		f := secret(n.LeafPath(leaf.Name), nil)
		switch leaf.Name {
		case kit.KubeletServer:
			continue
		case kit.Admin:
		case kit.ControllerManager, kit.Scheduler: // They must never meet an older API server.
			conf.Server = DirectAPI(n.Node)
		case kit.Kubelet:
			conf.Pair, conf.PairFile, f = pki.Pair{}, n.KubeletPair(), secret(kubeletConf, nil, Kubelet)
		default:
			add(leaf.Name+".key", p.Key)
			add(leaf.Name+".crt", p.Cert)
			continue
		}
		var err error
		if f.Data, err = conf.Marshal(); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return append(files, n.etcdCopies(files)...), nil
}
