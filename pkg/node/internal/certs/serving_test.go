package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

var worker = cluster.Node{Name: "w1", Address: "10.0.0.11"}

type requestSpec = certificatesv1.CertificateSigningRequestSpec

// servingRequest returns what the worker's kubelet sends, after an edit.
func servingRequest(edit func(*x509.CertificateRequest, *requestSpec)) requestSpec {
	template := &x509.CertificateRequest{
		Subject:     pkix.Name{CommonName: "system:node:w1", Organization: []string{"system:nodes"}},
		DNSNames:    []string{"w1"},
		IPAddresses: []net.IP{net.ParseIP(worker.Address)},
	}
	spec := requestSpec{
		Username: "system:node:w1",
		Groups:   []string{"system:nodes", "system:authenticated"},
		Usages:   []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}
	edit(template, &spec)
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificateRequest(rand.Reader, template, key))
	spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return spec
}

func unedited(*x509.CertificateRequest, *requestSpec) {}

func TestAKubeletGetsOnlyItsOwnNameAndAddress(t *testing.T) {
	if err := CheckServingRequest(servingRequest(unedited), worker); err != nil {
		t.Error(err)
	}
	for want, edit := range map[string]func(*x509.CertificateRequest, *requestSpec){
		`"10.0.0.1"`:     func(r *x509.CertificateRequest, _ *requestSpec) { r.IPAddresses[0] = net.ParseIP("10.0.0.1") },
		`"kubernetes"`:   func(r *x509.CertificateRequest, _ *requestSpec) { r.DNSNames = []string{"w1", "kubernetes"} },
		"system:node:w2": func(r *x509.CertificateRequest, _ *requestSpec) { r.Subject.CommonName = "system:node:w2" },
		"OU=x":           func(r *x509.CertificateRequest, _ *requestSpec) { r.Subject.OrganizationalUnit = []string{"x"} },
		"email":          func(r *x509.CertificateRequest, _ *requestSpec) { r.EmailAddresses = []string{"a@example.com"} },
		"does not come":  func(_ *x509.CertificateRequest, s *requestSpec) { s.Groups = nil },
		"client auth":    func(_ *x509.CertificateRequest, s *requestSpec) { s.Usages[0] = certificatesv1.UsageClientAuth },
		"for a server":   func(_ *x509.CertificateRequest, s *requestSpec) { s.Usages = s.Usages[:1] },
	} {
		expect.Error(t, CheckServingRequest(servingRequest(edit), worker), want)
	}
}

func FuzzServingRequest(f *testing.F) {
	spec := servingRequest(unedited)
	f.Add(spec.Request)
	f.Fuzz(func(t *testing.T, request []byte) {
		spec := spec
		spec.Request = request
		if CheckServingRequest(spec, worker) != nil {
			return
		}
		block, _ := pem.Decode(request)
		for _, ip := range must(x509.ParseCertificateRequest(block.Bytes)).IPAddresses {
			expect.Equal(t, "address", worker.Address, ip.String())
		}
	})
}

func TestAWorkerAlwaysHasSomethingToServe(t *testing.T) {
	ca := must(pki.NewAuthority("ca"))
	leaf := kit.Leaf{Name: "leaf", Authority: "ca", Request: kit.ServingRequest(worker)}
	pairs := map[string]pki.Pair{
		"none":     {},
		"expired":  must(ca.Issue(leaf.Request, -time.Hour)),
		"good":     must(ca.Issue(leaf.Request, time.Hour)),
		"foreign":  must(must(pki.NewAuthority("ca")).Issue(leaf.Request, time.Hour)),
		"stand-in": must(pki.SelfSigned(pki.Request{Name: standIn})),
	}
	for _, c := range []struct{ installed, offered, want string }{
		{"none", "good", "good"},
		{"stand-in", "good", "good"},
		{"expired", "good", "good"},
		{"good", "none", "good"},
		{"expired", "expired", "expired"},
		{"stand-in", "none", "stand-in"},
		{"none", "none", ""},
		{"foreign", "expired", ""},
	} {
		k := kitOffering(pki.Authority{Cert: ca.Cert}, pairs[c.offered])
		chosen, kept, err := chooseServing(k, leaf, pairs[c.installed], false)
		right := bytes.Equal(chosen.Cert, pairs[c.want].Cert)
		if c.want == "" {
			right = First(chosen.Cert).Subject.CommonName == standIn && chosen.Matches()
		}
		if err != nil || !right || kept != (c.want == c.installed) {
			t.Errorf("%+v: got %s, kept %t and %v", c, First(chosen.Cert).Subject, kept, err)
		}
	}
}
