package fetch

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func dockerConfig(t *testing.T, format string, args ...any) string {
	dir := t.TempDir()
	writeFile(t, dir, "config.json", fmt.Sprintf(format, args...))
	t.Setenv("DOCKER_CONFIG", dir)
	return dir
}

func login(t *testing.T, up *upstreamtest.Server, password string) {
	dockerConfig(t, `{"auths": {%q: {"auth": %q}}}`, up.Host(), base64.StdEncoding.EncodeToString([]byte("user:"+password)))
}

func allowed(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == "user" && password == "hunter2"
}

func basic(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if allowed(r) {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
	w.WriteHeader(http.StatusUnauthorized)
}

func TestDockerCredentialFile(t *testing.T) {
	up := upstreamtest.New(t)
	up.SetFault(basic)
	login(t, up, "wrong")
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), "docker login "+up.Host())
	login(t, up, "hunter2")
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
}

func TestDockerCredentialHelper(t *testing.T) {
	up := upstreamtest.New(t)
	up.SetFault(basic)
	dir := dockerConfig(t, `{"credHelpers": {%q: "test"}}`, up.Host())
	t.Setenv("PATH", dir)
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), "docker-credential-test")
	writeFile(t, dir, "docker-credential-test", "#!/bin/sh\necho '{\"Username\": \"user\", \"Secret\": \"hunter2\"}'\n")
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
}

func TestExpiredTokensAreRenewed(t *testing.T) {
	up := upstreamtest.New(t)
	var valid atomic.Int32 // Each token is good for one request.
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/token" && allowed(r):
			fmt.Fprintf(w, `{"access_token": "t%d"}`, valid.Load())
		case r.Header.Get("Authorization") == fmt.Sprintf("Bearer t%d", valid.Load()):
			valid.Add(1)
			next.ServeHTTP(&cut{w, 60_000}, r) // So that one expires in the middle of a blob.
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+up.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	login(t, up, "hunter2")
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	if got := up.Requests("/token"); len(got) != 3 {
		t.Errorf("got %v, want three logins", got)
	}
}

func TestRedirectsCarryNoCredentials(t *testing.T) {
	up := upstreamtest.New(t)
	var serve atomic.Value
	var redirected atomic.Int32
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if redirected.Add(1); r.Header.Get("Authorization") != "" {
			t.Errorf("the storage host got credentials for %s", r.URL)
		}
		serve.Load().(http.Handler).ServeHTTP(&cut{w, 60_000}, r)
	}))
	defer storage.Close()
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		serve.Store(next)
		basic(w, r, http.RedirectHandler(storage.URL+r.URL.Path, http.StatusTemporaryRedirect))
	})
	login(t, up, "hunter2")
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	if got := redirected.Load(); got != 3 {
		t.Errorf("%d redirects, want the manifest's, the blob's and its rest's", got)
	}
}

func TestPrivateCA(t *testing.T) {
	up := upstreamtest.NewTLS(t)
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), "--ca-file")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: up.Certificate().Raw}))
	for _, text := range []string{certificate, "\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n")} {
		mustPull(t, newClient(t, Options{Mirrors: up.Mirrors(), CAFiles: []string{writeFile(t, t.TempDir(), "ca.pem", text)}}), up)
	}
	other, err := pki.NewAuthority("other")
	if err != nil {
		t.Fatal(err)
	}
	joined := writeFile(t, t.TempDir(), "ca.pem", "\ufeff"+string(other.Cert)+"\ufeff"+certificate)
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors(), CAFiles: []string{joined}}), up)
	_, err = New(Options{CAFiles: []string{writeFile(t, t.TempDir(), "ca.pem", "text")}})
	wantError(t, err, "no PEM certificate")
}
