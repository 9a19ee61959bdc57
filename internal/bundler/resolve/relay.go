package resolve

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

// relay serves repositories to a tool on loopback. So the tool's requests go through our mirrors,
// CAs and proxy, and no mirror's password reaches its files or its command line.
type relay struct {
	client *fetch.Client
	server *http.Server
	// local and upstream have each repository's two URLs.
	local, upstream []string

	mu      sync.Mutex
	origins map[digest.Digest]string
	failed  error
}

func startRelay(ctx context.Context, client *fetch.Client, repositories []Repository) (*relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{client: client, origins: map[digest.Digest]string{}}
	routes := http.NewServeMux()
	for _, repository := range repositories {
		prefix := "/" + rand.Text() // Other users of this machine cannot guess it.
		upstream := strings.TrimRight(repository.URL, "/")
		r.local = append(r.local, "http://"+listener.Addr().String()+prefix)
		r.upstream = append(r.upstream, upstream)
		routes.HandleFunc("GET "+prefix+"/", func(w http.ResponseWriter, request *http.Request) {
			r.serve(request.Context(), w, upstream+strings.TrimPrefix(request.URL.EscapedPath(), prefix))
		})
	}
	r.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *relay) close() { _ = r.server.Close() }

func (r *relay) serve(ctx context.Context, w http.ResponseWriter, url string) {
	body, err := r.client.Get(ctx, url, 0, -1)
	if errors.Is(err, fs.ErrNotExist) { // The tools ask for files that may not exist.
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if err != nil {
		r.fail(err)
		w.WriteHeader(http.StatusForbidden) // The client has retried already, so the tool should not.
		return
	}
	defer body.Close()
	sum, _, err := blob.Sum(ctx, io.TeeReader(body, w))
	if err != nil {
		r.fail(err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.origins[sum] = url
}

func (r *relay) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = fmt.Errorf("a download failed: %w", err)
}

// failure returns what the tool saw only as a refusal.
func (r *relay) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed
}

// origin returns the URL that some bytes came from, or "".
func (r *relay) origin(sum digest.Digest) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.origins[sum]
}

// upstreamNames rewrites a tool's output with the URLs that its user knows.
func (r *relay) upstreamNames(text string) string {
	for i, local := range r.local {
		text = strings.ReplaceAll(text, local, r.upstream[i])
	}
	return text
}
