package kube

import (
	"encoding/json"
	"errors"

	clientcmd "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/memo"
	"github.com/kubeferry/kubeferry/internal/pki"
)

// Kubeconfig describes one user's access to one cluster.
type Kubeconfig struct {
	Cluster, User, Server string
	CA                    []byte
	// Pair is embedded, unless PairFile names a file that holds both halves.
	Pair     pki.Pair
	PairFile string
	// Alternatives each get a context of their own, beside the current one.
	Alternatives []Server
}

// Server is one API server's URL, by the name of its node.
type Server struct{ Node, URL string }

// Marshal returns the kubeconfig file.
func (k Kubeconfig) Marshal() ([]byte, error) {
	context := k.User + "@" + k.Cluster
	config := clientcmd.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: context,
		Clusters: []clientcmd.NamedCluster{{Name: k.Cluster, Cluster: clientcmd.Cluster{Server: k.Server, CertificateAuthorityData: k.CA}}},
		Contexts: []clientcmd.NamedContext{{Name: context, Context: clientcmd.Context{Cluster: k.Cluster, AuthInfo: k.User}}},
		AuthInfos: []clientcmd.NamedAuthInfo{{Name: k.User, AuthInfo: clientcmd.AuthInfo{
			ClientCertificateData: k.Pair.Cert, ClientKeyData: k.Pair.Key, ClientCertificate: k.PairFile, ClientKey: k.PairFile,
		}}},
	}
	for _, server := range k.Alternatives {
		name := k.Cluster + "-" + server.Node
		cluster := clientcmd.Cluster{Server: server.URL, CertificateAuthorityData: k.CA}
		config.Clusters = append(config.Clusters, clientcmd.NamedCluster{Name: name, Cluster: cluster})
		access := clientcmd.Context{Cluster: name, AuthInfo: k.User}
		config.Contexts = append(config.Contexts, clientcmd.NamedContext{Name: k.User + "@" + name, Context: access})
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	return toYAML(string(encoded))
}

var toYAML = memo.Func(func(text string) ([]byte, error) { return yaml.JSONToYAML([]byte(text)) })

// EmbeddedPair returns the credentials in a kubeconfig that Marshal wrote.
func EmbeddedPair(data []byte) (pki.Pair, error) { return embeddedPair(string(data)) }

var embeddedPair = memo.Func(func(text string) (pki.Pair, error) {
	var c clientcmd.Config
	if err := yaml.Unmarshal([]byte(text), &c); err != nil || len(c.AuthInfos) == 0 {
		return pki.Pair{}, errors.New("it is not a kubeconfig")
	}
	user := c.AuthInfos[0].AuthInfo
	return pki.Pair{Cert: user.ClientCertificateData, Key: user.ClientKeyData}, nil
})
