package helmchart

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func TestResolveRange(t *testing.T) {
	up := upstreamtest.New(t)
	up.File("https://files.example.com/index.yaml", []byte(`entries: {web: [
  {version: 1.9.0, urls: [a]}, {version: 1.10.0+a, urls: [a]}, {version: 1.10.0+b, urls: [a]}, {version: 1.11.0},
  {version: 2.0.0, urls: [a]}, {version: 3.0.0-rc.1, urls: [a]}]}`))
	up.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path != "/v2/ghcr.io/web/tags/list":
			next.ServeHTTP(w, r)
		case r.URL.Query().Has("last"):
			fmt.Fprint(w, `{"tags": ["1.10.0_b", "2.0.0", "3.0.0-rc.1", "20240101", "latest"]}`)
		default:
			w.Header().Set("Link", `<`+r.URL.Path+`?last=a>; rel="next"`)
			fmt.Fprint(w, `{"tags": ["1.9.0", "1.10.0_a"]}`)
		}
	})
	client, err := fetch.New(fetch.Options{Mirrors: up.Mirrors()})
	if err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{"https://files.example.com/web", "oci://ghcr.io/web"} {
		for constraint, want := range map[string]string{
			"": "2.0.0", "1.x.x": "1.10.0+b", "~1.9": "1.9.0", "1.10.0+a": "1.10.0+a", ">=2.0.0-0": "3.0.0-rc.1",
			"^4":   ref + ` has no version that meets "^4"; its newest is 3.0.0-rc.1`,
			"soon": `"soon" is not a version or a range of versions, such as 1.2.3 or ^1.2`,
		} {
			got, err := ResolveRange(t.Context(), client, ref, constraint)
			if err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("%s %q: got %s, want %s", ref, constraint, got, want)
			}
		}
	}
}

func TestRepositoryURL(t *testing.T) {
	file := filepath.Join(t.TempDir(), "repositories.yaml")
	t.Setenv("HELM_REPOSITORY_CONFIG", file)
	if _, err := RepositoryURL("@shop"); err == nil || !strings.Contains(err.Error(), "`helm repo add shop URL`") {
		t.Errorf("with no file, got %v", err)
	}
	text := "repositories: [{name: other, url: 'https://a'}, {name: shop, url: 'https://u:p@charts.example.com/shop/'}]"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, alias := range []string{"@shop", "alias:shop"} {
		if got, err := RepositoryURL(alias); err != nil || got != "https://charts.example.com/shop" {
			t.Errorf("%s: got %q, %v", alias, got, err)
		}
	}
}
