// Package link is mutual TLS between nodes, with the certificates that their kits already have.
//
// A worker has only its kubelet's certificate, which names no host and is meant for
// a client. So both ends are checked alike: by their CA, and then by their subject.
package link

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
)

// Port is that of every node's bundle service.
const Port = "6445"

// Realm is the CA that both ends of a connection have. The caller sends it as the server's name.
type Realm string

// A dedicated etcd node knows only etcd's CA, and a worker only that of Kubernetes.
const (
	Kubernetes Realm = "kubernetes.kubeferry"
	Etcd       Realm = "etcd.kubeferry"
)

// Peer is the node at the other end.
type Peer struct {
	Name  string
	Realm Realm
	// Signs is true if it has the CA's key.
	Signs bool
}

// IsControlPlane is true only with proof of the Kubernetes CA's key.
func (p Peer) IsControlPlane() bool { return p.Realm == Kubernetes && p.Signs }

// Identify says whose a verified certificate is. An administrator's or a component's is no node's.
func Identify(realm Realm, state *tls.ConnectionState) (Peer, error) {
	if state == nil || len(state.PeerCertificates) == 0 {
		return Peer{}, errors.New("it has no certificate")
	}
	subject := state.PeerCertificates[0].Subject
	// Kubernetes signs no request for this group, so only a holder of the key can be in it.
	if name, is := strings.CutPrefix(subject.CommonName, "kubeferry:"); is &&
		slices.Contains(subject.Organization, "system:masters") {
		return Peer{Name: name, Realm: realm, Signs: true}, nil
	}
	if name, is := strings.CutPrefix(subject.CommonName, "system:node:"); is &&
		slices.Contains(subject.Organization, "system:nodes") && realm == Kubernetes {
		return Peer{Name: name, Realm: realm}, nil
	}
	return Peer{}, fmt.Errorf("the certificate of %q is not a node's", subject.CommonName)
}

const dialTimeout = 2 * time.Second

// Client sends requests to other nodes.
type Client interface {
	http.RoundTripper
	CloseIdleConnections()
}

// New returns a client that talks only to nodes of the identity's cluster, and never through a proxy.
func New(id pki.Identity, realm Realm) (Client, error) {
	config, err := pki.Client(id.Trust, id.Pair)
	if err != nil {
		return nil, err
	}
	config.MinVersion = tls.VersionTLS13
	config.ServerName = string(realm)
	config.InsecureSkipVerify = true // VerifyConnection takes its place.
	config.VerifyConnection = func(state tls.ConnectionState) error { return verify(state, config.RootCAs, realm) }
	return &http.Transport{
		TLSClientConfig:     config,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxIdleConnsPerHost: 4,
		IdleConnTimeout:     idleTimeout / 2,
		DisableCompression:  true,
	}, nil
}

func verify(state tls.ConnectionState, roots *x509.CertPool, realm Realm) error {
	if _, err := Identify(realm, &state); err != nil {
		return err
	}
	chain := x509.NewCertPool()
	for _, cert := range state.PeerCertificates[1:] {
		chain.AddCert(cert)
	}
	usages := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: chain, KeyUsages: usages})
	return err
}
