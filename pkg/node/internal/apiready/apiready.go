// Package apiready follows whether a control plane's own API server is ready, for the virtual IP and the health port.
package apiready

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// silence is how long the server may leave a question unanswered.
const silence = 2500 * time.Millisecond

// question is one way to ask /readyz.
type question struct {
	without  []string
	interval time.Duration
	// trust is how long a good answer counts. Unless the question is patient, a bad one ends that at once.
	trust   time.Duration
	patient bool
}

// When one etcd member dies, the checks of etcd fail now and then on every API server, until each has noticed.
// So only a long run of such failures counts. An etcd that holds only events never does.
var questions = [...]question{
	{without: EtcdChecks(), interval: 500 * time.Millisecond, trust: silence + time.Second},
	{
		without:  []string{"etcd"},
		interval: time.Second, trust: 15 * time.Second, patient: true,
	},
}

// EtcdChecks names the checks of /readyz that ask etcd.
func EtcdChecks() []string { return []string{"etcd", "etcd-readiness"} }

var errNoAnswer = errors.New("the API server has not answered")

// answer is what is known from one question.
type answer struct {
	goodUntil time.Time
	failure   error
}

// Watcher is safe for concurrent use.
type Watcher struct {
	changed chan struct{}

	mu      sync.Mutex
	answers [len(questions)]answer
}

// Watch asks the node's API server until stop is called.
func Watch(ctx context.Context, h host.Host) (w *Watcher, stop func()) {
	w = &Watcher{changed: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	for i, q := range questions {
		asking.Go(func() {
			records := session.Live{Host: h}
			defer records.Close()
			for ctx.Err() == nil {
				w.note(i, q.ask(ctx, &records))
				parallel.Sleep(ctx, q.interval)
			}
		})
	}
	return w, func() {
		cancel()
		asking.Wait()
	}
}

// ask logs in, as a site may have closed /readyz to others.
func (q question) ask(ctx context.Context, records *session.Live) error {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	s, err := records.Current(ctx)
	if err != nil {
		return err
	}
	if s.State.Removed(s.Kit.Node.Name) {
		return record.ErrRemoved
	}
	api, err := s.Clients.APIAt(config.DirectAPI(s.Kit.Node))
	if err != nil {
		return err
	}
	return api.ReadyExcept(ctx, q.without...)
}

func (w *Watcher) note(i int, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasReady := w.unready() == nil
	a := &w.answers[i]
	a.failure = failure
	if failure == nil {
		a.goodUntil = time.Now().Add(questions[i].trust)
	} else if !questions[i].patient {
		a.goodUntil = time.Time{}
	}
	if wasReady != (w.unready() == nil) {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) unready() error {
	for _, a := range w.answers {
		switch {
		case time.Now().Before(a.goodUntil):
		case a.failure != nil:
			return a.failure
		default:
			return errNoAnswer
		}
	}
	return nil
}

// Unready says why the API server is not ready. It does not wait.
func (w *Watcher) Unready() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unready()
}

// Changed has a value after an answer has changed the readiness. It is for one reader.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// ServeHTTP is the health port. It takes any method and path, and keeps the reason to itself.
func (w *Watcher) ServeHTTP(response http.ResponseWriter, _ *http.Request) {
	response.Header().Set("Cache-Control", "no-store")
	if w.Unready() != nil {
		http.Error(response, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(response, "ok\n")
}
