package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
)

const proxyYAML = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec: {template: {spec: {containers: [{name: proxy, image: "proxy:v1"}]}}}
`

func proxy(replacements ...string) Object {
	return must(ParseYAML([]byte(strings.NewReplacer(replacements...).Replace(proxyYAML))))[0]
}

const (
	discoveryPath = "/apis/apps/v1"
	proxyPath     = discoveryPath + "/namespaces/kube-system/daemonsets/kube-proxy"
)

// serve starts an API server that has one DaemonSet. It fails the requests
// that failures lists by method and path, and allows no change.
func serve(t *testing.T, live Object, failures map[string]int) *Client {
	t.Helper()
	resources := metav1.APIResourceList{APIResources: []metav1.APIResource{
		{Name: "daemonsets/status", Kind: "DaemonSet", Namespaced: true},
		{Name: "daemonsets", Kind: "DaemonSet", Namespaced: true},
	}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch request := r.Method + " " + r.URL.Path; {
		case failures[request] != 0:
			http.Error(w, "refused", failures[request])
		case request == "GET "+discoveryPath:
			_ = json.NewEncoder(w).Encode(resources)
		case request == "GET "+proxyPath:
			_ = json.NewEncoder(w).Encode(live.Object)
		case request == "PATCH "+proxyPath && r.URL.Query().Get("dryRun") == "All":
			_, _ = w.Write(must(io.ReadAll(r.Body)))
		default:
			t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		}
	}))
	t.Cleanup(server.Close)
	c := must(New(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig))
	t.Cleanup(c.Close)
	return c
}

func TestDiffersComparesWhatWasLastApplied(t *testing.T) {
	c := serve(t, proxy(), nil)
	expect.Equal(t, "the same", "", must(c.Differs(t.Context(), proxy())))
	expect.Equal(t, "another", "DaemonSet kube-proxy differs", must(c.Differs(t.Context(), proxy("proxy:v1", "proxy:v2"))))
}

func TestOnlyNotFoundMeansMissing(t *testing.T) {
	for _, path := range []string{discoveryPath, proxyPath} {
		c := serve(t, proxy(), map[string]int{"GET " + path: http.StatusNotFound})
		expect.Equal(t, path, "DaemonSet kube-proxy is missing", must(c.Differs(t.Context(), proxy())))
		for _, code := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError} {
			c := serve(t, proxy(), map[string]int{"GET " + path: code})
			if what, err := c.Differs(t.Context(), proxy()); what != "" || err == nil {
				t.Errorf("status %d for %s: got %q and %v", code, path, what, err)
			}
		}
	}
}

func TestAChangedImageCountsAsEdited(t *testing.T) {
	for name, c := range map[string]struct {
		live Object
		want bool
	}{
		"untouched":     {proxy(), false},
		"a new label":   {proxy("namespace:", "labels: {team: a}, namespace:"), false},
		"another image": {proxy("proxy:v1", "proxy:v2"), true},
	} {
		expect.Equal(t, name, c.want, must(serve(t, c.live, nil).Edited(t.Context(), proxy())))
	}
}

func TestAnAPIErrorIsNoEdit(t *testing.T) {
	for _, method := range []string{"GET ", "PATCH "} {
		c := serve(t, proxy(), map[string]int{method + proxyPath: http.StatusInternalServerError})
		if edited, err := c.Edited(t.Context(), proxy()); edited || err == nil {
			t.Errorf("%s: got %t and %v", method, edited, err)
		}
	}
}
