package fetch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func TestTokenServiceOnAnotherPort(t *testing.T) {
	up, service := upstreamtest.New(t), upstreamtest.New(t)
	service.SetFault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		query := r.URL.Query()
		if !allowed(r) || r.URL.Path != "/auth" || query.Get("site") != "a" || !strings.Contains(query.Get("scope"), repo) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"token": "good"}`)
	})
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == "Bearer good" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+service.URL+`/auth?site=a",service="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	login(t, up, "wrong")
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), service.URL+"/auth")
	login(t, up, "hunter2")
	mustPull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)

	// Under another name, the registry no longer shares the service's address.
	service.Requests("")
	byName := "registry.example.com=" + strings.Replace(up.Host(), "127.0.0.1", "localhost", 1)
	wantError(t, pull(t, newClient(t, Options{Mirrors: []string{byName}}), up), "set the token realm to")
	if got := service.Requests(""); len(got) > 0 {
		t.Errorf("the service got %v", got)
	}

	service.Close()
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), "reach the token service at "+service.Host())
}
