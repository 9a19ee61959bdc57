package node

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	servingPair     = "/var/lib/kubelet/pki/kubelet-server-current.pem"
	kubeletSettings = "/etc/kubernetes/kubelet.yaml"
)

// askAs files a kubelet's request for a serving certificate, under the name NODE-ADDRESS.
func (r *rig) askAs(node, address string) {
	subject := pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	template := x509.CertificateRequest{
		Subject: subject, DNSNames: []string{node}, IPAddresses: []net.IP{net.ParseIP(address)},
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificateRequest(rand.Reader, &template, key))
	var request certificatesv1.CertificateSigningRequest
	request.Name = node + "-" + address
	request.Spec = certificatesv1.CertificateSigningRequestSpec{
		Request:  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		Username: subject.CommonName,
		Groups:   subject.Organization,
		Usages:   []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}
	must(0, r.world.RequestCertificate(request))
}

func TestKubeletsServeACertificateThatIsNoClients(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		for _, m := range r.machines() {
			cert := must(pki.ParseCerts([]byte(m.Text(servingPair))))[0]
			options := x509.VerifyOptions{Roots: pki.Pool([]byte(m.Text(config.PKI + "ca.crt"))), DNSName: m.Address}
			_, err := cert.Verify(options)
			r.want(err == nil, "%s: %v", m.Name, err)
			options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
			_, err = cert.Verify(options)
			r.want(err != nil, "that of %s passes for a client's", m.Name)
			r.wantText(m.Text(kubeletSettings), "serverTLSBootstrap: true")
		}
	})
}

func TestASitesOwnServingCertificateStaysInUse(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.adopt("kubelet: {config: {tlsCertFile: /etc/site/kubelet.crt, tlsPrivateKeyFile: /etc/site/kubelet.key}}\n")
		r.wantNowhere(kubeletSettings, "serverTLSBootstrap")
		list := fmt.Sprint(r.must("cp1", "certs list").result)
		r.want(!strings.Contains(list, "kubelet-server"), "it lists %s", list)
	})
}

func TestOnlyRequestsThatTheClusterFileBacksAreApproved(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		// The control planes' kits do not list it.
		r.mustAll(upWithKits, r.addNodes(nodeAt("w2", 12, cluster.Worker))...)
		for _, request := range [][2]string{
			{"cp2", "10.0.0.2"}, {"w1", "10.0.0.11"}, {"w2", "10.0.0.12"},
			{"w1", "10.0.0.12"}, {"w2", "10.0.0.1"}, {"w9", "10.0.0.19"},
		} {
			r.askAs(request[0], request[1])
		}
		r.settle()
		want := []string{"w1-10.0.0.12", "w2-10.0.0.1", "w9-10.0.0.19"}
		r.want(slices.Equal(r.world.PendingRequests(), want), "pending are %v", r.world.PendingRequests())

		r.must("cp1", "remove w1")
		r.askAs("w1", "10.0.0.11")
		r.settle()
		r.want(slices.Contains(r.world.PendingRequests(), "w1-10.0.0.11"), "a removed node got a certificate")
	})
}
