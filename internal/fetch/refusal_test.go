package fetch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func refuseManifests(status int, body string) upstreamtest.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/manifests/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "86400")
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestIsAbsent(t *testing.T) {
	up := upstreamtest.New(t)
	for _, c := range []struct {
		status int
		body   string
		want   bool
	}{
		{404, "", true},
		{401, "", true},
		{403, "", true},
		{400, `{"errors": [{"code": "MANIFEST_UNKNOWN"}]}`, true},
		{400, `{"errors": [{"code": "NAME_UNKNOWN"}]}`, true},
		{412, "", false},
		{429, "", false},
		{503, "", false},
	} {
		up.SetFault(refuseManifests(c.status, c.body))
		err := pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
		if err == nil || IsAbsent(err) != c.want {
			t.Errorf("IsAbsent(%v) is not %t", err, c.want)
		}
	}
	up.Close()
	for _, o := range []Options{{Mirrors: up.Mirrors()}, {Offline: true}} {
		if err := pull(t, newClient(t, o), up); err == nil || IsAbsent(err) {
			t.Errorf("IsAbsent(%v) is not false", err)
		}
	}
}

func TestARegistrysExplanationIsKept(t *testing.T) {
	up := upstreamtest.New(t)
	up.SetFault(refuseManifests(412, `{"errors": [{"code": "POLICY", "message": "the image\n\u001bis not signed"}]}`))
	err := pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	wantError(t, err, "412 Precondition Failed (POLICY: the image is not signed)")
	up.SetFault(refuseManifests(412, "scan it first\n"))
	wantError(t, pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up), "412 Precondition Failed (scan it first)")
}

func TestARedirectsTargetIsBlamedForItsRefusal(t *testing.T) {
	firewall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "blocked: "+r.URL.String(), http.StatusForbidden)
	}))
	defer firewall.Close()
	up := upstreamtest.New(t)
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != "/v2/" {
			next = http.RedirectHandler(firewall.URL+"/x?signature=hunter2", http.StatusTemporaryRedirect)
		}
		next.ServeHTTP(w, r)
	})
	err := pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	host := firewall.Listener.Addr().String()
	wantError(t, err, "redirects to "+host+", which answers 403 Forbidden; check that your firewall or proxy allows "+host)
	if text := fmt.Sprint(err); IsAbsent(err) || strings.Contains(text, "login") || strings.Contains(text, "hunter2") {
		t.Errorf("got %v", err)
	}
	firewall.Close()
	err = pull(t, newClient(t, Options{Mirrors: up.Mirrors()}), up)
	wantError(t, err, "it redirects to "+host+": dial tcp")
	wantError(t, err, "firewall or proxy allows "+host)
}
