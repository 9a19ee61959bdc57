// Package fetch reads from web servers and registries, through mirrors, and
// rides out rate limits and dropped connections. It verifies only manifests: callers
// check blobs and files against a digest.
package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
)

// Parallel is how many downloads are worth running at once.
const Parallel = 16

// ErrOffline is the answer to every download of an offline Client.
var ErrOffline = errors.New("not in the cache, and --offline forbids fetching it")

// Options configure a Client.
type Options struct {
	Mirrors   []string // FROM=TO
	CAFiles   []string // trusted beside the system's CAs
	PlainHTTP []string // HOST[:PORT] of registries that need no TLS
	Offline   bool
}

// Client is safe for concurrent use.
type Client struct {
	mirrors   mirrors
	plain     plainHosts
	caFiles   []string
	transport retrying
	offline   bool
	keychain  *Keychain
	logins    *sync.Map // from loginKey to func() (*repository, error)
}

// New returns a Client that honours the proxy variables of the environment.
func New(o Options) (*Client, error) {
	m, err := parseMirrors(o.Mirrors)
	if err != nil {
		return nil, err
	}
	plain, err := parsePlainHosts(o.PlainHTTP)
	if err != nil {
		return nil, err
	}
	base, err := newTransport(o.CAFiles)
	if err != nil {
		return nil, err
	}
	return &Client{
		mirrors: m, plain: plain, caFiles: o.CAFiles, transport: newRetrying(base), offline: o.Offline,
		keychain: dockerKeychain, logins: new(sync.Map),
	}, nil
}

func newTransport(caFiles []string) (*http.Transport, error) {
	roots, err := loadRoots(caFiles)
	if err != nil {
		return nil, err
	}
	// HTTP/1 gives each download a connection, and so a rate cap, of its own.
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 20 * time.Second,
		MaxIdleConnsPerHost: Parallel,
		DisableCompression:  true, // A .tar.gz served with Content-Encoding must keep its bytes.
	}, nil
}

func loadRoots(files []string) (*x509.CertPool, error) {
	if len(files) == 0 {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(pki.Clean(data)) {
			return nil, fmt.Errorf("read CA file %s: it holds no PEM certificate", file)
		}
	}
	return roots, nil
}

// watchedConn fails once nothing has moved for a minute, so that a stalled
// download is resumed instead of hanging.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	return c.Conn.Write(p)
}

func dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 20 * time.Second}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// Get streams a URL from an offset: length bytes, or to its end if length is negative.
func (c *Client) Get(ctx context.Context, address string, offset, length int64) (io.ReadCloser, error) {
	if c.offline {
		return nil, ErrOffline
	}
	address = c.mirrors.rewrite(address)
	return download(ctx, webClient(c.transport, address, nil), address, offset, length)
}

// Size returns the length of the file at a URL, from a server that can serve ranges of it.
func (c *Client) Size(ctx context.Context, address string) (int64, error) {
	address = c.mirrors.rewrite(address)
	header := http.Header{"Range": {"bytes=0-0"}}
	resp, err := send(ctx, webClient(c.transport, address, nil), http.MethodGet, address, header)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var size int64
	if _, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes 0-0/%d", &size); err != nil {
		return 0, fmt.Errorf("get %s: the server does not serve byte ranges; use one that does, or download the file first", Redact(address))
	}
	return size, nil
}

// ReadAll reads and closes a small document.
func ReadAll(r io.ReadCloser, limit int64) ([]byte, error) {
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}

// Redact drops a URL's password and query, which may be secrets.
func Redact(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "(a malformed URL)"
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// RedactSource is Redact for a name that may also be a file's.
func RedactSource(source string) string {
	if isURL(source) {
		return Redact(source)
	}
	return source
}
