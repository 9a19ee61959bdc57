package peer

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestDiagnose(t *testing.T) {
	ours, theirs := must(pki.NewAuthority("ours")), must(pki.NewAuthority("theirs"))
	here := pki.Request{Name: "cp2", Hosts: []string{"127.0.0.1"}}
	client := must(pki.Client(ours.Cert, must(ours.Issue(pki.Request{Name: "me"}, time.Hour))))
	for want, p := range map[string]pki.Pair{
		"<nil>":       must(ours.Issue(here, time.Hour)),
		"not started": {},
		`another cluster's CA: its certificate is from "theirs"`: must(theirs.Issue(pki.Request{Name: "x", Hosts: []string{"10.0.0.9"}}, -time.Minute)),
		"certificate name mismatch":                              must(ours.Issue(pki.Request{Name: "cp3", Hosts: []string{"10.0.0.3"}}, time.Hour)),
		"expired":                                                must(ours.Issue(here, -time.Minute)),
	} {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		if p.Cert == nil {
			_ = l.Close()
		} else {
			go func() {
				defer l.Close()
				conn := must(l.Accept())
				defer conn.Close()
				_ = tls.Server(conn, must(pki.Client(nil, p))).Handshake()
			}()
		}
		_, port, _ := net.SplitHostPort(l.Addr().String())
		if got := fmt.Sprint(Target{Address: "127.0.0.1", Port: port, TLS: client}.Diagnose(t.Context())); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACertificateFromTheFutureIsClockSkew(t *testing.T) {
	ca := must(pki.NewAuthority("ours"))
	cert := must(pki.ParseCerts(must(ca.Issue(pki.Request{Name: "cp2", Hosts: []string{"127.0.0.1"}}, 2*time.Hour)).Cert))[0]
	cert.NotBefore = time.Now().Add(time.Hour)
	err := Target{Address: "127.0.0.1", TLS: &tls.Config{RootCAs: pki.Pool(ca.Cert)}}.blame(cert, x509.CertificateInvalidError{})
	if !strings.HasPrefix(err.Error(), "clock skew") {
		t.Error(err)
	}
}
