package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
)

// recording starts an API server that gives every request one answer. last returns the latest request.
func recording(t *testing.T, answer string) (c *Client, last func() string) {
	requests := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		query.Del("timeout")
		r.URL.RawQuery = query.Encode()
		requests <- fmt.Sprintf("%s %s %s", r.Method, r.URL.RequestURI(), must(io.ReadAll(r.Body)))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	c = must(New(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig))
	return c, func() string { return <-requests }
}

func TestSecretsAreRewrittenWithoutTheirValues(t *testing.T) {
	c, last := recording(t, `{"metadata": {"continue": "more"}, "items": [{"metadata": {"namespace": "a", "name": "b"}}]}`)
	secrets, next, err := c.SecretNames(t.Context(), "x+y")
	must(0, err)
	expect.Equal(t, "list", "GET /api/v1/secrets?continue=x%2By&limit=500 ", last())
	expect.Equal(t, "next page", "more", next)
	must(0, c.RewriteSecret(t.Context(), secrets[0]))
	expect.Equal(t, "rewrite", "PATCH /api/v1/namespaces/a/secrets/b {}", last())

	var secret corev1.Secret
	secret.Namespace, secret.Name, secret.ResourceVersion = "a", "b", "7"
	must(0, c.DropToken(t.Context(), secret))
	expect.Equal(t, "drop",
		`PATCH /api/v1/namespaces/a/secrets/b {"metadata":{"resourceVersion":"7"},"data":{"token":null}}`, last())
}

func TestOnlyUndecidedRequestsAreListed(t *testing.T) {
	c, _ := recording(t, `{"items": [{"metadata": {"name": "new"}}, {"status": {"conditions": [{"type": "Denied"}]}}]}`)
	var want certificatesv1.CertificateSigningRequest
	want.Name = "new"
	expect.Equal(t, "requests", []certificatesv1.CertificateSigningRequest{want}, must(c.ServingRequests(t.Context())))
}
