package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// MaxManifest limits a manifest, as the distribution specification allows.
const MaxManifest = 4 << 20

// Schema 1 is asked for last, so that it can be refused by name.
const accept = types.OCIImageIndex + "," + types.OCIManifestSchema1 + "," + types.DockerManifestList + "," +
	types.DockerManifestSchema2 + "," + types.DockerManifestSchema1Signed

type repository struct {
	client   *http.Client
	registry string
	base     string
}

// tlsOnly keeps credentials off the wire. go-containerregistry would fall back
// to plain HTTP for any private address; we allow that on loopback only.
type tlsOnly struct {
	registry string
	next     http.RoundTripper
}

func (t tlsOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "http" && !Loopback(req.URL) && (req.URL.Host == t.registry || req.Header.Get("Authorization") != "" || req.Method != http.MethodGet) {
		return nil, errors.New("only a registry on loopback may speak plain HTTP")
	}
	return t.next.RoundTrip(req)
}

// Loopback reports whether a URL leads to this machine.
func Loopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}

// Locate returns where a repository really is, and the transport that reaches it.
func (c *Client) Locate(repo string) (name.Repository, http.RoundTripper, error) {
	if c.offline {
		return name.Repository{}, nil, ErrOffline
	}
	repo = c.mirrors.rewrite(repo)
	var options []name.Option
	if host, _, _ := strings.Cut(repo, "/"); Loopback(&url.URL{Host: host}) {
		options = append(options, name.Insecure)
	}
	located, err := name.NewRepository(repo, options...)
	return located, tlsOnly{located.RegistryStr(), c.transport}, err
}

// repository logs in once for each repository, with Docker's credentials.
func (c *Client) repository(ctx context.Context, repo string) (*repository, error) {
	c.mu.Lock()
	login, ok := c.repositories[repo]
	if !ok {
		login = sync.OnceValues(func() (*repository, error) { return c.login(ctx, repo) })
		c.repositories[repo] = login
	}
	c.mu.Unlock()
	return login()
}

func (c *Client) login(ctx context.Context, repo string) (*repository, error) {
	located, base, err := c.Locate(repo)
	if err != nil {
		return nil, err
	}
	r := &repository{registry: located.RegistryStr(), base: "https://" + located.RegistryStr() + "/v2/" + located.RepositoryStr()}
	authorized, err := Authorize(ctx, located, base, transport.PullScope)
	r.client = &http.Client{Transport: authorized}
	return r, err
}

// Authorize returns a transport that is logged in to what Locate returned, and
// logs in again when its token expires.
func Authorize(ctx context.Context, repo name.Repository, base http.RoundTripper, scope string) (http.RoundTripper, error) {
	auth, err := authn.Resolve(ctx, authn.DefaultKeychain, repo)
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials for %s: %w", repo.RegistryStr(), err)
	}
	authorized, err := transport.NewWithContext(ctx, repo.Registry, auth, base, []string{repo.Scope(scope)})
	if err != nil {
		return nil, Explain(repo.RegistryStr(), fmt.Errorf("reach registry %s: %w", repo.RegistryStr(), explain(err)))
	}
	return authorized, nil
}

// Explain adds the usual fix to a registry's refusal.
func Explain(registry string, err error) error {
	code := 0
	if status, ok := errors.AsType[*StatusError](err); ok {
		code = status.Code
	} else if refusal, ok := errors.AsType[*transport.Error](err); ok {
		code = refusal.StatusCode
	}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return fmt.Errorf("%w; check the name, or log in with `docker login %s`", err, registry)
	}
	return err
}

// Manifest returns the bytes of the manifest that a tag or a digest names. It
// checks them against a digest, whatever the registry claims.
func (c *Client) Manifest(ctx context.Context, repo, tagOrDigest string) ([]byte, error) {
	r, err := c.repository(ctx, repo)
	if err != nil {
		return nil, err
	}
	body, err := (&resumer{ctx: ctx, client: r.client, address: r.base + "/manifests/" + tagOrDigest, accept: string(accept), end: -1}).start()
	if err != nil {
		return nil, Explain(r.registry, err)
	}
	data, err := ReadAll(body, MaxManifest)
	if err != nil {
		return nil, fmt.Errorf("read manifest %s: %w", tagOrDigest, err)
	}
	if got := digest.FromBytes(data); strings.Contains(tagOrDigest, ":") && got.String() != tagOrDigest {
		return nil, fmt.Errorf("read manifest %s: the registry sent one with the digest %s", tagOrDigest, got)
	}
	return data, nil
}

// Blob streams a blob.
func (c *Client) Blob(ctx context.Context, repo string, d digest.Digest) (io.ReadCloser, error) {
	r, err := c.repository(ctx, repo)
	if err != nil {
		return nil, err
	}
	body, err := download(ctx, r.client, r.base+"/blobs/"+d.String(), 0, -1)
	return body, Explain(r.registry, err)
}
