package fetch

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

// dialOnly makes every name lead to one test server.
func dialOnly(c *Client, up *upstreamtest.Server) *Client {
	base := c.transport.next.(*http.Transport)
	base.Proxy = nil
	base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, up.Host())
	}
	return c
}

func TestPlainHTTPNeedsTheFlag(t *testing.T) {
	up := upstreamtest.New(t)
	// go-containerregistry would fall back by itself for the second name.
	for _, host := range []string{"site.example.com:5000", "site.localhost:5000", "site.example.com"} {
		mirrors := []string{"registry.example.com=" + host + "/registry.example.com"}
		o := Options{Mirrors: mirrors, PlainHTTP: []string{"site.example.com:5001"}}
		wantError(t, pull(t, dialOnly(newClient(t, o), up), up), "pass --plain-http "+host)
		if got := up.Requests(""); len(got) > 0 {
			t.Errorf("%s got %v without the flag", host, got)
		}
		o.PlainHTTP = append(o.PlainHTTP, host)
		mustPull(t, dialOnly(newClient(t, o), up), up)
		up.Requests("")
	}
	for _, bad := range []string{"", "http://host", "host/path", "user:secret@host", "host:port"} {
		_, err := New(Options{PlainHTTP: []string{bad}})
		wantError(t, err, "--plain-http 1 is not HOST[:PORT]")
	}
}

func TestAClosedTLSPortSuggestsPlainHTTP(t *testing.T) {
	up := upstreamtest.New(t)
	up.Close()
	wantError(t, pull(t, dialOnly(newClient(t, Options{}), up), up), "pass --plain-http registry.example.com")
}

func TestLoginsTravelInTheClearOnlyWhereAllowed(t *testing.T) {
	passed := roundTripper(func(*http.Request) (*http.Response, error) { return nil, os.ErrExist })
	plain, err := parsePlainHosts([]string{"Site.example.com:80"})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{
		"http://registry.example.com/v2/":    "--plain-http registry.example.com",
		"http://login.example.com/token":     "--plain-http login.example.com",
		"http://site.example.com:8080/token": "--plain-http site.example.com:8080",
		"http://site.example.com/token":      os.ErrExist.Error(),
		"https://registry.example.com/v2/":   os.ErrExist.Error(),
		"http://127.0.0.1:5000/v2/":          os.ErrExist.Error(),
	} {
		r := httptest.NewRequest(http.MethodGet, address, nil)
		r.SetBasicAuth("user", "hunter2")
		_, err := tlsOnly{"registry.example.com", plain, passed}.RoundTrip(r) //nolint:bodyclose // there is no response
		wantError(t, err, want)
	}
}
