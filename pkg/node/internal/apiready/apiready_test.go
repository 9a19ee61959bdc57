package apiready

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const own, withEtcd = 0, 1

func TestTheHealthPortFollowsTheAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Watcher{changed: make(chan struct{}, 1)}
		failure := errors.New("a detail")
		want := func(when string, status int) {
			t.Helper()
			got := httptest.NewRecorder()
			w.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/any", nil))
			if got.Code != status || strings.Contains(got.Body.String(), "detail") {
				t.Errorf("%s: got %d %q, want %d", when, got.Code, got.Body, status)
			}
		}
		answer := func(seconds int, fromEtcd error) {
			for range seconds {
				time.Sleep(time.Second)
				w.note(own, nil)
				w.note(withEtcd, fromEtcd)
			}
		}
		want("before any answer", http.StatusServiceUnavailable)
		answer(1, failure)
		want("before it has reached etcd", http.StatusServiceUnavailable)
		answer(1, nil)
		want("ready", http.StatusOK)
		<-w.Changed()

		w.note(own, failure)
		want("shutting down", http.StatusServiceUnavailable)
		<-w.Changed()
		answer(10, failure)
		want("while an etcd member is being given up", http.StatusOK)
		answer(5, failure)
		want("without etcd", http.StatusServiceUnavailable)
		answer(1, nil)
		time.Sleep(questions[own].trust)
		want("when nobody asks any more", http.StatusServiceUnavailable)
	})
}
