// Package peer finds out why another node's TLS service cannot be used.
package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
)

const timeout = 2 * time.Second

// Target is a service on another node.
type Target struct {
	// Name is the node's, and Service what should listen, such as "etcd".
	Name, Service string
	Address, Port string
	// Siblings are other ports. If one answers or refuses, the host is up.
	Siblings []string
	TLS      *tls.Config
}

// Explain returns a line for each target that cannot be used.
func Explain(ctx context.Context, targets []Target) string {
	lines := make([]string, len(targets))
	_ = parallel.Each(ctx, len(targets)+1, targets, func(i int, t Target) error {
		if err := t.Diagnose(ctx); err != nil {
			lines[i] = fmt.Sprintf("%s (%s:%s): %v", t.Name, t.Address, t.Port, err)
		}
		return nil
	})
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

func dial(ctx context.Context, address, port string) (net.Conn, error) {
	return (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, port))
}

// Diagnose names the cause, or returns nil if a handshake succeeds.
func (t Target) Diagnose(ctx context.Context) error {
	conn, err := dial(ctx, t.Address, t.Port)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("not started: the host is up, and %s is not listening; "+
			"run `nodeinstall up` there if it is new, and otherwise `nodeinstall status`", t.Service)
	case err != nil && t.hostIsUp(ctx):
		return fmt.Errorf("port filtered: the host answers on other ports, so a firewall drops TCP %s; open it", t.Port)
	case err != nil:
		return fmt.Errorf("unreachable: check its power, cable and address (%w)", errors.Unwrap(err))
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	config := t.TLS.Clone()
	config.ServerName = t.Address
	err = tls.Client(conn, config).HandshakeContext(ctx)
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return t.blame(refusal.UnverifiedCertificates[0], refusal.Err)
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return fmt.Errorf("starting: %s listens but does not answer yet", t.Service)
	}
	return err
}

func (t Target) hostIsUp(ctx context.Context) bool {
	up := make([]bool, len(t.Siblings))
	_ = parallel.Each(ctx, len(up)+1, t.Siblings, func(i int, port string) error {
		conn, err := dial(ctx, t.Address, port)
		if up[i] = err == nil || errors.Is(err, syscall.ECONNREFUSED); err == nil {
			_ = conn.Close()
		}
		return nil
	})
	return slices.Contains(up, true)
}

func (t Target) blame(cert *x509.Certificate, cause error) error {
	// Go reports the first fault it meets, but a foreign CA explains all the others.
	_, err := cert.Verify(x509.VerifyOptions{Roots: t.TLS.RootCAs, CurrentTime: cert.NotAfter})
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return fmt.Errorf("another cluster's CA: its certificate is from %q; one of the two nodes has another site's kit, and needs `nodeinstall reset` and the right one", cert.Issuer.CommonName)
	}
	switch now := time.Now(); {
	case now.Before(cert.NotBefore):
		return fmt.Errorf("clock skew: its certificate starts at %s, and this host's clock says %s; set both clocks", stamp(cert.NotBefore), stamp(now))
	case now.After(cert.NotAfter):
		return fmt.Errorf("expired: its certificate was valid until %s, and this host's clock says %s; "+
			"run `nodeinstall certs renew` there, or correct the clock skew", stamp(cert.NotAfter), stamp(now))
	case cert.VerifyHostname(t.Address) != nil:
		return fmt.Errorf("certificate name mismatch: it is for %q at %v; that host has another node's kit, or an older one", cert.Subject.CommonName, cert.IPAddresses)
	}
	return cause
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
