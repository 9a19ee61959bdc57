package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
)

func TestTroublesNameTheCauseOrWhereToFindIt(t *testing.T) {
	answers := map[string]string{
		"/api/v1/pods": `{"items": [
			{"metadata": {"namespace": "shop", "name": "db"}, "spec": {"nodeName": "w2"},
			 "status": {"containerStatuses": [{"name": "main", "restartCount": 3}]}},
			{"metadata": {"namespace": "other", "name": "unrelated"}},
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

	expect.Equal(t, "the troubles", "pod shop/db: main is crash-looping\n"+
		"on a control plane, run `kubectl -n shop logs db -c main`\n"+
		"pod shop/web: untolerated taint\n"+
		"node w1 takes no pods, because it has DiskPressure", c.Troubles(t.Context(), "", InNamespaces("shop")))
}

func TestOnlyRepeatedCrashesAreACrashLoop(t *testing.T) {
	ended := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: 255}}
	}
	backOff := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	for name, c := range map[string]struct {
		status corev1.ContainerStatus
		want   bool
	}{
		"one restart":   {corev1.ContainerStatus{RestartCount: 1, LastTerminationState: ended("Error")}, false},
		"three reboots": {corev1.ContainerStatus{RestartCount: 3, LastTerminationState: ended("Unknown")}, false},
		"two crashes":   {corev1.ContainerStatus{RestartCount: 2, LastTerminationState: ended("Error")}, true},
		"backing off":   {corev1.ContainerStatus{RestartCount: 1, State: backOff}, true},
	} {
		expect.Equal(t, name, c.want, isCrashLooping(c.status))
	}
}

func TestAStartingAPIServerIsNotAListOfFailures(t *testing.T) {
	var answer atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, answer.Load().(string), http.StatusInternalServerError)
	}))
	defer server.Close()
	c := must(New(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig))
	defer c.Close()
	const starting = "[-]informer-sync failed: reason withheld\n[-]poststarthook/bootstrap-controller failed: reason"
	for checks, want := range map[string]string{
		starting:                      "the API server is still starting (at informer-sync)",
		"[-]etcd failed\n" + starting: "the API server is not ready: etcd",
	} {
		answer.Store(checks)
		expect.Equal(t, "the error", want, fmt.Sprint(c.Ready(t.Context())))
	}
}

func TestAFailedPullShowsItsCause(t *testing.T) {
	refused := corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "401 Unauthorized"}
	expect.Equal(t, "the trouble", "ErrImagePull: its image shop:1 is not on w1; is it in a bundle?\n401 Unauthorized",
		imageTrouble(refused, "shop:1", "w1"))
}
