package fake

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/pki"
)

const pkiDir = "/etc/kubernetes/pki/"

// chain is the certificates of a PEM file.
type chain []*x509.Certificate

func parseChain(data []byte) chain {
	certs, _ := pki.ParseCerts(data) // With none, every handshake fails.
	return certs
}

var parseTrust = memo(parseChain)

func (m *Machine) chain(file string) chain { return memfs.Parse(m.disk, file, parseChain) }

// identity is one end of a mutual TLS connection.
type identity struct{ trust, own chain }

// identity parses each of a process's certificates once.
func (p *Process) identity(id pki.Identity) identity {
	own, known := p.chains.Load(string(id.Pair.Cert))
	if !known {
		own = parseChain(id.Pair.Cert)
		p.chains.Store(string(id.Pair.Cert), own)
	}
	return identity{trust: parseTrust(id.Trust), own: own.(chain)}
}

// accepts goes by key IDs and dates. Checking signatures would take most of a simulation's time.
func (id identity) accepts(other identity, now time.Time) bool {
	if len(other.own) == 0 || now.After(other.own[0].NotAfter) {
		return false
	}
	return slices.ContainsFunc(id.trust, func(ca *x509.Certificate) bool {
		return bytes.Equal(ca.SubjectKeyId, other.own[0].AuthorityKeyId) && !now.After(ca.NotAfter)
	})
}

func (w *World) handshake(a, b identity) bool { return a.accepts(b, w.now) && b.accepts(a, w.now) }

var errHandshake = errors.New("tls: failed to verify certificate")

// kubeconfig is how a program reaches the API.
type kubeconfig struct {
	identity
	server, certificateFile string
}

func parseKubeconfig(data []byte) (k kubeconfig) {
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		decoded, _ := base64.StdEncoding.DecodeString(value)
		switch key {
		case "server":
			k.server = value
		case "certificate-authority-data":
			k.trust = parseTrust(decoded)
		case "client-certificate-data":
			k.own = parseChain(decoded)
		case "client-certificate":
			k.certificateFile = value
		}
	}
	return k
}

func (m *Machine) kubeconfig(file string) (kubeconfig, error) {
	k := memfs.Parse(m.disk, file, parseKubeconfig)
	if k.certificateFile != "" {
		k.own = m.chain(k.certificateFile)
	}
	if k.server == "" || len(k.own) == 0 {
		return k, fmt.Errorf("invalid kubeconfig %s", file)
	}
	return k, nil
}

// splitURL returns the address and the port of https://ADDRESS:PORT.
func splitURL(url string) (address, port string) {
	address, port, _ = strings.Cut(strings.TrimPrefix(url, "https://"), ":")
	return address, port
}
