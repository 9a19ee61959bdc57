package balancer

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
)

type server struct {
	*httptest.Server
	ready atomic.Bool
}

func newServer(t *testing.T, name string) *server {
	s := &server{}
	s.ready.Store(true)
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && !s.ready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, name)
	}))
	t.Cleanup(s.Close)
	return s
}

func TestFollowsReadinessAndItsFile(t *testing.T) {
	local, other, added := newServer(t, "local"), newServer(t, "other"), newServer(t, "added")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	opts := Options{Address: free.Addr().String(), ConfigFile: t.TempDir() + "/config", HoldFile: t.TempDir() + "/hold"}
	_ = free.Close()
	configure := func(servers ...*server) {
		c := Config{Prefer: local.Listener.Addr().String(), CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: local.Certificate().Raw}))}
		for _, s := range servers {
			c.Backends = append(c.Backends, s.Listener.Addr().String())
		}
		data, _ := json.Marshal(c)
		if err := os.WriteFile(opts.ConfigFile, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	client := local.Client()
	client.Transport.(*http.Transport).DisableKeepAlives = true
	answer := func() string {
		resp, err := client.Get("https://" + opts.Address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return "refused"
		} else if err != nil {
			return err.Error()
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return string(body)
	}
	await := func(want string) {
		t.Helper()
		for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(time.Minute); answer() != want; <-tick {
			if time.Now().After(deadline) {
				t.Fatalf("got %s, want %s", answer(), want)
			}
		}
	}

	configure(local, other)
	go func() { _ = Serve(t.Context(), opts, ui.New(nil)) }()
	await("local")
	local.ready.Store(false)
	await("other")
	other.Close()
	await("refused")
	configure(local, added)
	await("added")
}
