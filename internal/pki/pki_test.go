package pki

import (
	"bytes"
	"crypto/x509"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestCheckNamesTheFault(t *testing.T) {
	ca, other := must(NewAuthority("ca")), must(NewAuthority("other"))
	r := Request{Name: "cp1", Groups: []string{"g"}, Hosts: []string{"cp1", "10.0.0.1"}}
	good := must(ca.Issue(r, time.Hour))
	reordered := Request{Name: "cp1", Groups: []string{"g"}, Hosts: []string{"10.0.0.1", "cp1", "cp1"}}
	if err := ca.Check(good, reordered); err != nil {
		t.Errorf("the order of hosts matters: %v", err)
	}
	for want, p := range map[string]Pair{
		"missing":     {good.Cert, ca.Key},
		"another CA":  must(other.Issue(r, time.Hour)),
		"expired":     must(ca.Issue(r, -time.Minute)),
		"other names": must(ca.Issue(Request{Name: "cp1", Groups: r.Groups, Hosts: []string{"cp1"}}, time.Hour)),
	} {
		if err := ca.Check(p, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRenewKeepsTheKeyAndEndsWithTheCA(t *testing.T) {
	ca := must(NewAuthority("ca"))
	old := must(ca.Issue(Request{Name: "a"}, -time.Minute))
	renewed := must(ca.Renew(old, Request{Name: "a"}, 100*365*24*time.Hour))
	cert := must(ParseCerts(renewed.Cert))[0]
	if !bytes.Equal(old.Key, renewed.Key) || !cert.NotAfter.Equal(must(ParseCerts(ca.Cert))[0].NotAfter) {
		t.Errorf("the key changed, or the certificate ends at %s", cert.NotAfter)
	}
	lagging := x509.VerifyOptions{Roots: Pool(ca.Cert), CurrentTime: time.Now().Add(-23 * time.Hour), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := cert.Verify(lagging); err != nil {
		t.Errorf("a host whose clock lags refuses it: %v", err)
	}
}

func TestAdopt(t *testing.T) {
	ca, root := must(NewAuthority("ca")), must(NewAuthority("root"))
	saved := Clean(append([]byte("\ufeff"), bytes.ReplaceAll(append(ca.Cert, root.Cert...), []byte("\n"), []byte("\r\n"))...))
	if got := must(Adopt(saved, ca.Key)); !bytes.Equal(got.Cert, ca.Cert) {
		t.Error("the chain above the CA is trusted")
	}
	leaf := must(ca.Issue(Request{Name: "leaf"}, time.Hour))
	for want, p := range map[string]Pair{"not a CA's": leaf, "belong to the first": {ca.Cert, root.Key}} {
		if _, err := Adopt(p.Cert, p.Key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
