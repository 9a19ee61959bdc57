package fetch

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

const repo = "registry.example.com/app"

func newClient(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// pull fetches a manifest and a blob that it puts on the server.
func pull(t *testing.T, c *Client, up *upstreamtest.Server) error {
	want := upstreamtest.Noise("", 100_000)
	layer := up.Blob(repo, "", want)
	manifest := up.Manifest(repo, "", "", layer)
	if _, err := c.Manifest(t.Context(), repo, manifest.Digest.String()); err != nil {
		return err
	}
	body, err := c.Blob(t.Context(), repo, layer.Digest)
	if err != nil {
		return err
	}
	got, err := ReadAll(body, 1<<20)
	if err == nil && !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that are not the blob", len(got))
	}
	return err
}

func mustPull(t *testing.T, c *Client, up *upstreamtest.Server) {
	t.Helper()
	if err := pull(t, c, up); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// cut passes on the first bytes of a body, then drops the connection.
type cut struct {
	http.ResponseWriter
	left int
}

func (c *cut) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	if c.left -= n; n < len(p) {
		_ = http.NewResponseController(c.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestDroppedConnectionsResume(t *testing.T) {
	up := upstreamtest.New(t)
	var mu sync.Mutex
	var ranges []string
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			next.ServeHTTP(&cut{w, 50}, r)
			return
		}
		mu.Lock()
		ranges = append(ranges, r.Header.Get("Range"))
		mu.Unlock()
		next.ServeHTTP(&cut{w, 10_000}, r)
	})
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	mu.Lock()
	defer mu.Unlock()
	// More drops than maxAttempts: progress renews the allowance.
	if !slices.Contains(ranges, "bytes=10000-") || !slices.Contains(ranges, "bytes=90000-") {
		t.Errorf("the ranges asked for were %q", ranges)
	}
}

func TestResumeFromAServerWithoutRanges(t *testing.T) {
	up := upstreamtest.New(t)
	var dropped atomic.Bool
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Range")
		if strings.Contains(r.URL.Path, "/blobs/") && !dropped.Swap(true) {
			w = &cut{w, 30_000}
		}
		next.ServeHTTP(w, r)
	})
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	if got := up.Requests("/blobs/"); len(got) != 2 {
		t.Errorf("got %v, want two requests", got)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func responseTo(r *http.Request, w *httptest.ResponseRecorder) *http.Response {
	resp := w.Result()
	resp.Request = r
	return resp
}

// The clock is synctest's, so the waits are exact and take no time.
func TestRetryAfter(t *testing.T) {
	for name, c := range map[string]struct {
		status, failures int
		header           string
		requests         int
		wait             time.Duration
		want             string
	}{
		"seconds":      {429, 2, "30", 3, time.Minute, ""},
		"date":         {429, 1, "Sat, 01 Jan 2000 00:00:45 GMT", 2, 45 * time.Second, ""},
		"no header":    {503, 2, "", 3, 300 * time.Millisecond, ""},
		"hours":        {429, 1, "21600", 1, 0, "Retry-After: 21600"},
		"never better": {429, 100, "1", maxAttempts, 5 * time.Second, "429 Too Many Requests"},
		"not found":    {404, 1, "", 1, 0, "404"},
	} {
		synctest.Test(t, func(t *testing.T) {
			requests, start := 0, time.Now()
			client := &Client{transport: newRetrying(roundTripper(func(r *http.Request) (*http.Response, error) {
				w := httptest.NewRecorder()
				if requests++; requests <= c.failures {
					w.Header().Set("Retry-After", c.header)
					w.WriteHeader(c.status)
				}
				return responseTo(r, w), nil
			}))}
			_, err := client.Get(t.Context(), "http://127.0.0.1/file", 0, -1)
			if c.want != "" {
				wantError(t, err, c.want)
			} else if err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if waited := time.Since(start); requests != c.requests || waited < c.wait || waited > c.wait+10*time.Second {
				t.Errorf("%s: %d requests in %s, want %d in %s", name, requests, waited, c.requests, c.wait)
			}
		})
	}
}

func TestRegistryRateLimit(t *testing.T) {
	t.Parallel()
	up := upstreamtest.New(t)
	var seen sync.Map
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, again := seen.LoadOrStore(r.URL.Path, true); !again {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	up := upstreamtest.New(t)
	c := newClient(t, Options{Mirrors: []string{"https://files.example.com=http://user:hunter2@" + up.Host()}})
	_, missing := c.Get(t.Context(), "https://files.example.com/file?token=hunter2", 0, -1)
	up.Close()
	_, refused := c.Get(t.Context(), "https://files.example.com/file?token=hunter2", 0, -1)
	if !errors.Is(missing, fs.ErrNotExist) || refused == nil || strings.Contains(missing.Error()+refused.Error(), "hunter2") {
		t.Errorf("got %v and %v", missing, refused)
	}
}

func TestMirrors(t *testing.T) {
	m, err := parseMirrors([]string{"Docker.io=https://hub.example.com/", "docker.io/library=lib.example.com/x", "https://dl.k8s.io/=http://127.0.0.1/k8s"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"docker.io/acme/app":       "hub.example.com/acme/app",
		"docker.io/library/nginx":  "lib.example.com/x/nginx",
		"docker.io.example.com/a":  "docker.io.example.com/a",
		"https://dl.k8s.io/v1/bin": "http://127.0.0.1/k8s/v1/bin",
	} {
		if got := m.rewrite(name); got != want {
			t.Errorf("%s goes to %s, want %s", name, got, want)
		}
	}
	for _, bad := range []string{"docker.io", "=x", "https://dl.k8s.io=host"} {
		_, err := parseMirrors([]string{bad})
		wantError(t, err, "mirror 1 is not")
	}
}
