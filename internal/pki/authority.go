package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/memo"
)

const (
	// Backdate is how far a host's clock may lag the one that issued a certificate.
	Backdate = 24 * time.Hour

	authorityLifetime = 10 * 365 * 24 * time.Hour
)

// ErrExpired is Adopt's reason to refuse a CA that is no longer valid.
var ErrExpired = errors.New("expired")

// Authority is a CA. Cert holds all that is trusted in its name, and the first
// of those signs. Key is empty on a node that may not sign.
type Authority Pair

// Request describes a certificate.
type Request struct {
	Name   string
	Groups []string
	// Hosts are names and addresses. With any, the certificate serves as well as dials.
	Hosts []string
	// ServerOnly keeps it from being any client's identity.
	ServerOnly bool
	// Units are remarks in the subject, which Check passes over.
	Units []string
}

// NewAuthority makes a self-signed CA.
func NewAuthority(name string) (Authority, error) {
	key, err := newKey()
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-Backdate), NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, IsCA: true, BasicConstraintsValid: true,
	}
	p, err := sign(template, template, key, key)
	return Authority(p), err
}

// SelfSigned makes a certificate that nobody vouches for, and that lasts as long as a CA.
func SelfSigned(r Request) (Pair, error) {
	key, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	template := r.template()
	template.NotBefore = time.Now().Add(-Backdate)
	template.NotAfter = time.Now().Add(authorityLifetime)
	return sign(template, template, key, key)
}

// Adopt makes an Authority of a site's own CA. It drops the chain above it:
// trusting the root would admit every certificate in the company.
func Adopt(cert, key []byte) (Authority, error) {
	parsed, err := Pair{cert, key}.parse()
	switch {
	case err != nil:
		return Authority{}, fmt.Errorf("%w; the key must be unencrypted and belong to the first certificate", err)
	case !parsed.Leaf.IsCA:
		return Authority{}, fmt.Errorf("the certificate of %q is not a CA's", parsed.Leaf.Subject.CommonName)
	case time.Now().After(parsed.Leaf.NotAfter):
		return Authority{}, fmt.Errorf("the CA %w on %s", ErrExpired, parsed.Leaf.NotAfter.Format(time.DateOnly))
	}
	key, err = encodeKey(parsed.PrivateKey)
	return Authority{encodeCert(parsed.Leaf.Raw), key}, err
}

// Signer returns the certificate that signs, alone.
func (a Authority) Signer() []byte {
	certs, err := ParseCerts(a.Cert)
	if err != nil {
		return nil
	}
	return encodeCert(certs[0].Raw)
}

// Trusted returns all its certificates, in an order that does not depend on which of them signs.
func (a Authority) Trusted() []byte {
	certs, _ := ParseCerts(a.Cert) // Like Signer, it is empty for an authority that cannot be read.
	encoded := make([][]byte, len(certs))
	for i, cert := range certs {
		encoded[i] = encodeCert(cert.Raw)
	}
	slices.SortFunc(encoded, bytes.Compare)
	return bytes.Join(encoded, nil)
}

// Expires returns when the certificate that signs expires, or the zero time if there is none.
func (a Authority) Expires() time.Time {
	certs, err := ParseCerts(a.Cert)
	if err != nil {
		return time.Time{}
	}
	return certs[0].NotAfter
}

// Issue makes a certificate with a new key.
func (a Authority) Issue(r Request, lifetime time.Duration) (Pair, error) {
	return a.Renew(Pair{}, r, lifetime)
}

// Renew is Issue with the key of old, if it has one: then only one file
// changes, and a program that reads both never sees a mismatch.
func (a Authority) Renew(old Pair, r Request, lifetime time.Duration) (Pair, error) {
	ca, err := Pair(a).parse()
	if err != nil {
		return Pair{}, err
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return Pair{}, fmt.Errorf("the CA %s expired on %s by this host's clock, and can issue nothing", ca.Leaf.Subject.CommonName, ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	var key crypto.Signer
	if parsed, err := old.parse(); err == nil {
		key = parsed.PrivateKey.(crypto.Signer)
	} else if key, err = newKey(); err != nil {
		return Pair{}, err
	}
	template := r.template()
	template.NotBefore = time.Now().Add(-Backdate)
	template.NotAfter = slices.MinFunc([]time.Time{time.Now().Add(lifetime), ca.Leaf.NotAfter}, time.Time.Compare)
	p, err := sign(template, ca.Leaf, key, ca.PrivateKey.(crypto.Signer))
	if !bytes.Equal(ca.Leaf.RawIssuer, ca.Leaf.RawSubject) { // for clients that trust only the root
		p.Cert = append(p.Cert, a.Signer()...)
	}
	return p, err
}

// MayIssue says why a peer would refuse the certificate that the CA issues for r, if it would.
func (a Authority) MayIssue(r Request) error {
	p, err := a.Issue(r, time.Hour)
	if err != nil {
		return err
	}
	issued, err := p.parse()
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.Signer())
	for _, usage := range issued.Leaf.ExtKeyUsage { // One by one, as Verify is content with any of a list.
		if _, err := issued.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return err
		}
	}
	return nil
}

// Check says why p is not a current certificate for r from the signer, if it is not.
func (a Authority) Check(p Pair, r Request) error {
	got, err := verifyLeaf(signedPair{ca: string(a.Cert), cert: string(p.Cert), key: string(p.Key)})
	if err != nil {
		return err
	}
	want := r.template()
	switch {
	case time.Now().After(got.NotAfter):
		return fmt.Errorf("expired on %s", got.NotAfter.Format(time.RFC3339))
	case got.Subject.CommonName != r.Name || !slices.Equal(got.Subject.Organization, r.Groups) ||
		!slices.Equal(got.DNSNames, want.DNSNames) || !slices.EqualFunc(got.IPAddresses, want.IPAddresses, net.IP.Equal):
		return errors.New("has other names")
	}
	return nil
}

// Signed reports whether any of the trusted CAs has signed a certificate, however long ago.
func (a Authority) Signed(cert *x509.Certificate) bool {
	trusted, _ := ParseCerts(a.Cert)
	return slices.ContainsFunc(trusted, func(ca *x509.Certificate) bool { return cert.CheckSignatureFrom(ca) == nil })
}

type signedPair struct{ ca, cert, key string }

// verifyLeaf returns the certificate if it belongs to the key and the CA signed it. Every run of the plan asks again.
var verifyLeaf = memo.Func(func(p signedPair) (*x509.Certificate, error) {
	parsed, err := Pair{[]byte(p.cert), []byte(p.key)}.parse()
	if err != nil {
		return nil, errors.New("is missing or unreadable")
	}
	cas, err := ParseCerts([]byte(p.ca))
	if err != nil {
		return nil, err
	}
	if parsed.Leaf.CheckSignatureFrom(cas[0]) != nil {
		return nil, errors.New("is from another CA")
	}
	return parsed.Leaf, nil
})

func (r Request) template() *x509.Certificate {
	t := &x509.Certificate{
		Subject:  pkix.Name{CommonName: r.Name, Organization: r.Groups, OrganizationalUnit: r.Units},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if r.ServerOnly {
		t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	} else if len(r.Hosts) > 0 {
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(r.Hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			t.IPAddresses = append(t.IPAddresses, ip)
		} else {
			t.DNSNames = append(t.DNSNames, host)
		}
	}
	return t
}

func sign(template, parent *x509.Certificate, key, signer crypto.Signer) (Pair, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate for %s: %w", template.Subject.CommonName, err)
	}
	keyPEM, err := encodeKey(key)
	return Pair{encodeCert(der), keyPEM}, err
}
