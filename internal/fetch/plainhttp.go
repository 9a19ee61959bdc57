package fetch

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Loopback reports whether a URL leads to this machine.
func Loopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}

// plainHosts may speak plain HTTP, as may loopback.
type plainHosts []string

func parsePlainHosts(hosts []string) (plainHosts, error) {
	var all plainHosts
	for i, host := range hosts {
		u, err := url.Parse("http://" + host)
		if err != nil || u.Host != host || u.Hostname() == "" {
			return nil, fmt.Errorf("--plain-http %d is not HOST[:PORT], such as registry.example.com:5000", i+1)
		}
		all = append(all, canonicalHost(u))
	}
	return all, nil
}

func (all plainHosts) allow(host string) bool {
	u := &url.URL{Scheme: "http", Host: host}
	return Loopback(u) || slices.Contains(all, canonicalHost(u))
}

// tlsOnly keeps credentials off the wire. go-containerregistry would fall back
// to plain HTTP for any private address; we allow that only where the user does.
type tlsOnly struct {
	registry string
	plain    plainHosts
	next     http.RoundTripper
}

func (t tlsOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	// A redirect to storage may be plain: it has no login, and what it serves has a digest.
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead
	harmless := reads && req.URL.Host != t.registry && req.Header.Get("Authorization") == ""
	if req.URL.Scheme == "http" && !harmless && !t.plain.allow(req.URL.Host) {
		return nil, fmt.Errorf("plain HTTP is not allowed; %s", plainAdvice(req.URL.Host))
	}
	return t.next.RoundTrip(req)
}

func plainAdvice(host string) string {
	return fmt.Sprintf("if %s has no TLS, pass --plain-http %[1]s", host)
}

// explain adds the flag to the errors that a registry without TLS causes.
func (all plainHosts) explain(registry string, err error) error {
	op, failed := errors.AsType[*net.OpError](err)
	_, unknownName := errors.AsType[*net.DNSError](err)
	// With no port in its name, such a registry listens on 80 and not on 443.
	closed := failed && op.Op == "dial" && !unknownName && !op.Timeout() && !strings.Contains(registry, ":")
	suspect := closed || errors.Is(err, http.ErrSchemeMismatch)
	if !suspect || all.allow(registry) || strings.Contains(err.Error(), "--plain-http") {
		return err
	}
	return fmt.Errorf("%w; %s", err, plainAdvice(registry))
}
