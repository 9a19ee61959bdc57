// Package upstreamtest is a registry and web server on loopback for tests,
// with made-up content and a hook for faults.
package upstreamtest

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
)

// Fault may answer a request in place of next.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Server serves what a test gives it, and is a registry that takes pushes.
type Server struct {
	*httptest.Server
	pushed http.Handler

	mu       sync.Mutex
	content  map[string][]byte
	fault    Fault
	requests []string
}

// New starts a Server that speaks plain HTTP.
func New(t testing.TB) *Server { return start(t, (*httptest.Server).Start) }

// NewTLS starts a Server whose certificate is its own CA, and names 127.0.0.1 and *.example.com.
func NewTLS(t testing.TB) *Server { return start(t, (*httptest.Server).StartTLS) }

func start(t testing.TB, listen func(*httptest.Server)) *Server {
	quiet := log.New(io.Discard, "", 0)
	s := &Server{content: map[string][]byte{}, pushed: registry.New(registry.Logger(quiet))}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = quiet
	listen(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	fault := s.fault
	s.mu.Unlock()
	if fault == nil {
		s.serve(w, r)
		return
	}
	fault(w, r, http.HandlerFunc(s.serve))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	data, ok := s.content[r.URL.Path]
	s.mu.Unlock()
	switch {
	case ok:
		if strings.Contains(r.URL.Path, "/manifests/") {
			w.Header().Set("Docker-Content-Digest", digest.FromBytes(data).String())
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		s.pushed.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// SetFault replaces the fault. With nil, the server behaves.
func (s *Server) SetFault(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// Requests returns "METHOD PATH" for each request since the last call that contains text.
func (s *Server) Requests(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return slices.DeleteFunc(requests, func(r string) bool { return !strings.Contains(r, text) })
}

// Host returns the server's host:port.
func (s *Server) Host() string { return s.Listener.Addr().String() }

// Mirrors returns FROM=TO for the upstream names that lead here.
func (s *Server) Mirrors() (mirrors []string) {
	for _, host := range []string{"registry.k8s.io", "ghcr.io", "docker.io", "registry.example.com"} {
		mirrors = append(mirrors, host+"="+s.Host()+"/"+host)
	}
	for _, host := range []string{"dl.k8s.io", "github.com", "get.helm.sh", "files.example.com"} {
		mirrors = append(mirrors, "https://"+host+"="+s.URL+"/"+host)
	}
	return mirrors
}

// File serves data at an upstream https:// URL, or at a path.
func (s *Server) File(url string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.content[strings.TrimPrefix(url, "https:/")] = data
}
