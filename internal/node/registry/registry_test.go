package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/internal/node/registry/registrytest"
)

const (
	nginx  = "/v2/docker.io/library/nginx"
	digits = "0123456789"
)

func sample() (library *registrytest.Library, blobPath string) {
	library = registrytest.New("docker.io/library/nginx")
	library.Add([]byte(`{"mediaType": "application/x-own"}`), "own")
	library.Add([]byte(`{"manifests": []}`), "index")
	library.Add([]byte(`{"layers": []}`), "image")
	return library, nginx + "/blobs/" + library.Add([]byte(digits)).Digest.String()
}

// ask returns the whole answer as text, or the client's error.
func ask(t *testing.T, h http.Handler, method, path, byteRange string) string {
	server := httptest.NewServer(h)
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Range", byteRange)
	response, err := server.Client().Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s %v <%s>", response.Status, response.Header, body)
}

func TestAnswers(t *testing.T) {
	library, blob := sample()
	h := registry.Handler{
		Library:   library,
		Elsewhere: func(_ context.Context, host string) bool { return host == "site.example.com" },
	}
	for _, c := range []struct{ method, path, byteRange, status, want string }{
		{"GET", "/v2/", "", "200", "{}"},
		{"HEAD", "/v2/library/nginx/manifests/own?ns=docker.io", "", "200", "application/x-own"},
		{"HEAD", "/v2/nginx/manifests/index?ns=registry-1.docker.io", "", "200", "image.index.v1"},
		{"GET", "/v2/index.docker.io/nginx/manifests/image", "", "200", "image.manifest.v1"},
		{"HEAD", nginx + "/manifests/image", "", "200", "Docker-Content-Digest:[sha256:"},
		{"GET", nginx + "/manifests/none", "", "404", "MANIFEST_UNKNOWN"},
		{"HEAD", nginx + "/manifests/none", "", "404", ""},
		{"GET", strings.Replace(blob, "blobs", "manifests", 1), "", "404", "MANIFEST_UNKNOWN"},
		{"GET", nginx + "/blobs/image", "", "404", "BLOB_UNKNOWN"},
		{"HEAD", "/v2/app/manifests/1?ns=quay.io", "", "410 quay.io/app:1 is not in any bundle", ""},
		{"HEAD", "/v2/app/manifests/1?ns=site.example.com", "", "Head", "not in any bundle, and the registry"},
		{"GET", "/v2/app/manifests/1?ns=site.example.com", "", "404", "not in any bundle"},
		{"GET", blob, "", "200", "<" + digits + ">"},
		{"GET", blob, "bytes=2-4", "206", "<234>"},
		{"GET", blob, "bytes=7-", "206", "bytes 7-9/10"},
		{"GET", blob, "bytes=-2", "206", "<89>"},
		{"GET", blob, "bytes=10-", "416", "bytes */10"},
		{"GET", nginx + "/tags/list?n=1&last=image", "", "200", `["index"]`},
		{"GET", nginx + "/tags/list?n=1", "", "200", `list?last=image&n=1>; rel="next"`},
		{"GET", nginx + "/tags/list?last=z", "", "200", `"tags":[]`},
		{"GET", "/v2/quay.io/app/tags/list", "", "404", "NAME_UNKNOWN"},
		{"POST", nginx + "/blobs/uploads/", "", "405", "read-only"},
		{"DELETE", blob, "", "405", "read-only"},
	} {
		got := ask(t, h, c.method, c.path, c.byteRange)
		if !strings.HasPrefix(got, c.status) || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// opener is a library with another Open.
type opener struct {
	registry.Library
	open func() (io.ReadSeekCloser, error)
}

func (o opener) Open(context.Context, registry.Content) (io.ReadSeekCloser, error) { return o.open() }

func TestTheLibrarysErrorReachesTheClient(t *testing.T) {
	library, blob := sample()
	refuse := func() (io.ReadSeekCloser, error) { return nil, errors.New("no key\r\nsigned it") }
	h := registry.Handler{Library: opener{library, refuse}}
	for _, c := range []struct{ method, path, want string }{
		{"HEAD", nginx + "/manifests/image", "no key signed it"},
		{"GET", blob, "no key"},
		{"HEAD", blob, "200 OK"},
	} {
		if got := ask(t, h, c.method, c.path, ""); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// observer notes when the headers left, and what net/http would hand to sendfile.
type observer struct {
	*httptest.ResponseRecorder
	flushed time.Time
	source  io.Reader
}

func (o *observer) Flush() { o.flushed = time.Now() }

func (o *observer) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		o.source = limited.R
	}
	return io.Copy(o.ResponseRecorder, r)
}

func TestASlowFileSendsItsHeadersFirstAndReachesSendfile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		library, blob := sample()
		path := filepath.Join(t.TempDir(), "blob")
		if err := os.WriteFile(path, []byte(digits), 0o600); err != nil {
			t.Fatal(err)
		}
		slow := func() (io.ReadSeekCloser, error) {
			<-time.After(time.Minute) // The clock is simulated.
			return os.Open(path)
		}
		w := &observer{ResponseRecorder: httptest.NewRecorder()}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, blob, nil)
		request.Header.Set("Range", "bytes=8-")
		start := time.Now()
		registry.Handler{Library: opener{library, slow}}.ServeHTTP(w, request)
		if w.flushed.Sub(start) != 10*time.Second || w.Code != http.StatusPartialContent || w.Body.String() != "89" {
			t.Errorf("flushed after %v: %d %q", w.flushed.Sub(start), w.Code, w.Body)
		}
		if _, ok := w.source.(*os.File); !ok {
			t.Errorf("the server got a %T", w.source)
		}
	})
}
