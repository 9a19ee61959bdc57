package balancer

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
)

func TestWhatAnswersMean(t *testing.T) {
	type answer struct {
		at     time.Duration
		status int
		want   readiness
	}
	for name, answers := range map[string][]answer{
		"a start":               {{0, 403, notReady}, {startup / 2, 403, notReady}, {startup, 200, ready}},
		"no anonymous requests": {{0, 401, unknown}},
		"no access to readyz":   {{0, 403, notReady}, {startup, 403, unknown}},
		"access is removed":     {{0, 200, ready}, {time.Second, 403, unknown}},
		"a 403 must last":       {{0, 403, notReady}, {time.Second, 500, notReady}, {startup, 403, notReady}},
		"a shutdown":            {{0, 200, ready}, {time.Second, 500, notReady}},
	} {
		var h history
		start := time.Now()
		for _, a := range answers {
			got := h.record(a.status, start.Add(a.at))
			if got != a.want {
				t.Errorf("%s: %d after %s gives ready=%s, want %s", name, a.status, a.at, got, a.want)
			}
		}
	}
}

// probed is an API server that answers every request with one status.
type probed struct {
	*httptest.Server
	status, probes atomic.Int32
}

func newProbed(t *testing.T, status int32) *probed {
	s := &probed{}
	s.status.Store(status)
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.probes.Add(1)
		w.WriteHeader(int(s.status.Load()))
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *probed) address() string { return s.Listener.Addr().String() }

// watching returns a balancer that prefers the first server.
func watching(t *testing.T, servers ...*probed) *balancer {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: servers[0].Certificate().Raw})
	config := Config{Prefer: servers[0].address(), CA: string(ca)}
	for _, s := range servers {
		config.Backends = append(config.Backends, s.address())
	}
	data, _ := json.Marshal(config)
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	b := &balancer{out: ui.New(nil), backends: map[string]*backend{}, changed: make(chan struct{})}
	if err := b.load(t.Context(), file); err != nil {
		t.Fatal(err)
	}
	return b
}

// choice returns the balancer's pick once it has seen each server's present status. A second probe shows that the
// answer to the first was recorded.
func choice(t *testing.T, b *balancer, servers ...*probed) string {
	t.Helper()
	for _, s := range servers {
		s.probes.Store(0)
	}
	deadline := time.Now().Add(time.Minute)
	tick := time.Tick(10 * time.Millisecond)
	for _, s := range servers {
		for s.probes.Load() < 2 {
			if time.Now().After(deadline) {
				t.Fatal("the balancer does not probe", s.address())
			}
			<-tick
		}
	}
	address, _, _ := b.pick(nil)
	return address
}

func TestAStartingServerGetsNoTraffic(t *testing.T) {
	s := newProbed(t, http.StatusForbidden)
	b := watching(t, s)
	if choice(t, b, s) != "" {
		t.Error("a server that has only just answered 403 was picked")
	}
	s.status.Store(http.StatusOK)
	if choice(t, b, s) != s.address() {
		t.Error("the server was not picked once it was ready")
	}
}

func TestAServerThatRefusesToSayIsTheLastResort(t *testing.T) {
	for _, refusal := range []int32{http.StatusUnauthorized, http.StatusForbidden} {
		local, other := newProbed(t, http.StatusOK), newProbed(t, http.StatusOK)
		b := watching(t, local, other)
		if choice(t, b, local, other) != local.address() {
			t.Error("the local server was not preferred")
		}
		local.status.Store(refusal)
		if choice(t, b, local) != other.address() {
			t.Errorf("%d was preferred to 200", refusal)
		}
		other.status.Store(http.StatusInternalServerError)
		if choice(t, b, other) != local.address() {
			t.Errorf("%d got no traffic, though no other server is ready", refusal)
		}
	}
}
