package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Keychain is a program's store of registry logins.
type Keychain struct {
	authn.Keychain
	// Owner names the program, and Command is how it logs in.
	Owner, Command string
}

var dockerKeychain = &Keychain{authn.DefaultKeychain, "Docker", "docker login"}

// WithKeychain returns a view of the Client that logs in to registries from another store than Docker's.
func (c *Client) WithKeychain(k *Keychain) *Client {
	view := *c
	view.keychain = k
	return &view
}

// Login is what a web server needs to let us in. Each part is optional.
type Login struct {
	User                      *url.Userinfo
	CAFile, CertFile, KeyFile string
}

// GetWith streams a URL with a login, which is for where Mirrored says that the URL leads.
// A login in that address wins.
func (c *Client) GetWith(ctx context.Context, address string, login Login) (io.ReadCloser, error) {
	if c.offline {
		return nil, ErrOffline
	}
	transport, err := c.transportFor(login)
	if err != nil {
		return nil, err
	}
	address = c.mirrors.rewrite(address)
	return download(ctx, webClient(transport, address, login.User), address, 0, -1)
}

func (c *Client) transportFor(login Login) (http.RoundTripper, error) {
	if login.CAFile == "" && login.CertFile == "" {
		return c.transport, nil
	}
	caFiles := slices.Clone(c.caFiles)
	if login.CAFile != "" {
		caFiles = append(caFiles, login.CAFile)
	}
	base, err := newTransport(caFiles)
	if err != nil {
		return nil, err
	}
	base.DisableKeepAlives = true // It serves one download.
	if login.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(login.CertFile, login.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read client certificate %s: %w", login.CertFile, err)
		}
		base.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return retrying{base, c.transport.paces}, nil
}

// webClient sends a login to the origin of an address, also after a redirect, and nowhere else.
// A header on the request would follow redirects to other ports and to subdomains.
func webClient(transport http.RoundTripper, address string, user *url.Userinfo) *http.Client {
	if u, err := url.Parse(address); err == nil && cmp.Or(u.User, user) != nil {
		transport = basicAuth{origin(u), cmp.Or(u.User, user), transport}
	}
	return &http.Client{Transport: transport}
}

type basicAuth struct {
	origin string
	user   *url.Userinfo
	next   http.RoundTripper
}

func (t basicAuth) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin(req.URL) == t.origin {
		password, _ := t.user.Password()
		req = req.Clone(req.Context())
		req.SetBasicAuth(t.user.Username(), password)
	}
	return t.next.RoundTrip(req)
}
