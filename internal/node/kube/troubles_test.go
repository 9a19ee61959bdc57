package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTroublesNameTheCauseOrWhereToFindIt(t *testing.T) {
	answers := map[string]string{
		"/api/v1/pods": `{"items": [
			{"metadata": {"namespace": "shop", "name": "db"}, "spec": {"nodeName": "w2"},
			 "status": {"containerStatuses": [{"name": "main", "restartCount": 3}]}},
			{"metadata": {"namespace": "shop", "name": "web"},
			 "status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "untolerated taint"}]}}]}`,
		"/api/v1/nodes": `{"items": [{"metadata": {"name": "w1"}, "status": {"conditions": [
			{"type": "MemoryPressure", "status": "False"}, {"type": "DiskPressure", "status": "True"}]}}]}`,
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if answers[r.URL.Path] == "" {
			http.Error(w, `{"kind": "Status", "code": 403}`, http.StatusForbidden)
		}
		_, _ = io.WriteString(w, answers[r.URL.Path])
	}))
	defer server.Close()
	c := must(New(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig))
	defer c.Close()

	wantEqual(t, "the troubles", "pod shop/db: main is crash-looping\n"+
		"on a control plane, run `kubectl -n shop logs db -c main`\n"+
		"pod shop/web: untolerated taint\n"+
		"node w1 takes no pods, because it has DiskPressure", c.Troubles(t.Context(), ""))
}
