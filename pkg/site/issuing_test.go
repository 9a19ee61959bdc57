package site

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func limitedCA(limit func(*x509.Certificate)) cluster.Authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "plant"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	limit(ca)
	cert := must(x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key))
	return cluster.Authority{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
}

func TestACAThatMayNotIssueIsRefusedAtTheDesk(t *testing.T) {
	_, site, _ := net.ParseCIDR("10.0.0.0/24")
	for want, limit := range map[string]func(*x509.Certificate){
		"DNS name":         func(ca *x509.Certificate) { ca.PermittedDNSDomains = []string{"example.com"} },
		"IP address":       func(ca *x509.Certificate) { ca.PermittedIPRanges = []*net.IPNet{site} },
		"key usage":        func(ca *x509.Certificate) { ca.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} },
		"cannot sign":      func(ca *x509.Certificate) { ca.KeyUsage = x509.KeyUsageCRLSign },
		"is not yet valid": func(ca *x509.Certificate) { ca.NotBefore = time.Now().AddDate(0, 1, 0) },
	} {
		c := parse("")
		c.Certificates.Authorities.Kubernetes = limitedCA(limit)
		dir := t.TempDir()
		_, err := Create(t.Context(), c, Options{Dir: dir})
		wantError(t, err, "may not issue apiserver.crt", want)
		if files := filesIn(dir); len(files) > 0 {
			t.Errorf("%s: %d files were written", want, len(files))
		}
	}
}

func TestLimitsThatFitAreAccepted(t *testing.T) {
	c := parse("")
	c.Certificates.Authorities.Kubernetes = limitedCA(func(ca *x509.Certificate) { ca.MaxPathLenZero = true })
	c.Certificates.Authorities.FrontProxy = limitedCA(func(ca *x509.Certificate) {
		ca.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	})
	if err := CheckAuthorities(c); err != nil {
		t.Error(err)
	}
}
