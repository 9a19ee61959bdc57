package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	name     name.Repository
	client   *http.Client
	registry string
	base     string
}

// Locate returns where a repository really is, and the transport that reaches it.
func (c *Client) Locate(repo string) (name.Repository, http.RoundTripper, error) {
	if c.offline {
		return name.Repository{}, nil, ErrOffline
	}
	repo = c.mirrors.rewrite(repo)
	var options []name.Option
	if host, _, _ := strings.Cut(repo, "/"); c.plain.allow(host) {
		options = append(options, name.Insecure)
	}
	located, err := name.NewRepository(repo, options...)
	registry := located.RegistryStr()
	return located, &siblingTokenService{registry: registry, next: tlsOnly{registry, c.plain, c.transport}}, err
}

type loginKey struct {
	repo     string
	keychain *Keychain
}

// repository logs in once for each repository.
func (c *Client) repository(ctx context.Context, repo string) (*repository, error) {
	first := sync.OnceValues(func() (*repository, error) { return c.login(ctx, repo) })
	login, _ := c.logins.LoadOrStore(loginKey{repo, c.keychain}, first)
	return login.(func() (*repository, error))()
}

func (c *Client) login(ctx context.Context, repo string) (*repository, error) {
	located, base, err := c.Locate(repo)
	if err != nil {
		return nil, err
	}
	r := &repository{name: located, registry: located.RegistryStr()}
	r.base = "https://" + located.RegistryStr() + "/v2/" + located.RepositoryStr()
	authorized, err := c.Authorize(ctx, located, base, transport.PullScope)
	r.client = &http.Client{Transport: authorized}
	return r, err
}

// Authorize returns a transport that is logged in to what Locate returned, and
// logs in again when its token expires.
func (c *Client) Authorize(
	ctx context.Context, repo name.Repository, base http.RoundTripper, scope string,
) (http.RoundTripper, error) {
	registry := repo.RegistryStr()
	auth, err := authn.Resolve(ctx, c.keychain.Keychain, repo)
	if err != nil {
		return nil, fmt.Errorf("read %s's credentials for %s: %w", c.keychain.Owner, registry, err)
	}
	authorized, err := transport.NewWithContext(ctx, repo.Registry, auth, base, []string{repo.Scope(scope)})
	if err != nil {
		err = c.plain.explain(registry, explainRealm(explain(err)))
		return nil, c.Explain(registry, fmt.Errorf("reach registry %s: %w", registry, err))
	}
	return authorized, nil
}

// Explain adds the usual fix to a registry's refusal.
func (c *Client) Explain(registry string, err error) error {
	if IsDenied(err) {
		return fmt.Errorf("%w; check the name, or log in with `%s %s`", err, c.keychain.Command, registry)
	}
	return err
}

// Names reports whether a tag or a digest names the manifest with the digest want. It asks with HEAD,
// which Docker Hub does not count as a pull. False may also mean that the registry does not say:
// Manifest then has the answer, or the registry's reason.
func (c *Client) Names(ctx context.Context, repo, tagOrDigest string, want digest.Digest) (bool, error) {
	r, err := c.repository(ctx, repo)
	if err != nil {
		return false, err
	}
	header := http.Header{"Accept": {string(accept)}}
	resp, err := send(ctx, r.client, http.MethodHead, r.base+"/manifests/"+tagOrDigest, header)
	if _, refused := errors.AsType[*StatusError](err); refused {
		return false, nil
	}
	if err != nil {
		return false, c.Explain(r.registry, err)
	}
	defer resp.Body.Close()
	return cmp.Or(resp.Header.Get("Docker-Content-Digest"), tagOrDigest) == want.String(), nil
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
		return nil, c.Explain(r.registry, err)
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
	return body, c.Explain(r.registry, err)
}
