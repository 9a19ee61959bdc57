package plainhttp

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func start(t *testing.T) (dial func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	unavailable := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	go func() { ended <- Serve(ctx, listener, http.HandlerFunc(unavailable)) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return func() net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

// exchange returns once the server has closed the connection.
func exchange(conn net.Conn, request string) string {
	_, _ = io.WriteString(conn, request)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestEachRequestGetsOneAnswer(t *testing.T) {
	dial := start(t)
	huge := "GET / HTTP/1.0\r\nA: " + strings.Repeat("a", 2*maxHeader) + "\r\n\r\n"
	for request, want := range map[string]string{
		get + get:                    " 503 ",
		"OPTIONS * HTTP/1.0\r\n\r\n": " 503 ",
		huge:                         " 431 ",
	} {
		if got := exchange(dial(), request); !strings.Contains(got, want) || strings.Count(got, "HTTP/1") != 1 {
			t.Errorf("%.30q got %q, want one%s", request, got, want)
		}
	}
}

func TestIdleClientsDoNotKeepANewOneOut(t *testing.T) {
	dial := start(t)
	oldest := dial()
	for range maxConnections - 1 {
		dial()
	}
	if got := exchange(dial(), get); !strings.Contains(got, " 503 ") {
		t.Errorf("a new client got %q", got)
	}
	if got := exchange(oldest, get); got != "" {
		t.Errorf("the oldest connection is still open, and got %q", got)
	}
}
