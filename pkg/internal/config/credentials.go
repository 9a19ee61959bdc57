package config

import (
	"fmt"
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

// LeafPath returns the file that holds a certificate: a kubeconfig, a .pem with its key, or a .crt beside a .key.
func (n Node) LeafPath(name string) string {
	switch name {
	case kit.Admin, kit.ControllerManager, kit.Scheduler:
		return "/etc/kubernetes/" + name + ".conf"
	case kit.Kubelet:
		return n.KubeletPair()
	}
	return PKI + name + ".crt"
}

// KubeletSeed returns the files that give the kubelet a certificate, in place of a bootstrap token.
func (n Node) KubeletSeed(p pki.Pair) []ledger.File {
	seed := path.Dir(n.KubeletPair()) + "/kubelet-client-seed.pem"
	return []ledger.File{secret(seed, slices.Concat(p.Cert, p.Key), Kubelet), {Path: n.KubeletPair(), Link: seed, Restart: []string{Kubelet}}}
}

// Credentials returns the CAs, keys and kubeconfigs, given a pair for each leaf but the kubelet's.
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
			files = append(files, secret(encryptionConfig, fmt.Appendf(nil, encryption, k.Files[name])))
		case kit.EtcdCA + ".crt": // etcd reads its own certificates for each connection, but its CAs once.
			add(name, k.Files[name], Etcd)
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
	return files, nil
}

const encryption = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox: {keys: [{name: site, secret: %q}]}
      - identity: {}
`
