package fetch

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTLSHandshakeTimeoutsAreRetried(t *testing.T) {
	for _, stalls := range []int{1, 100} {
		synctest.Test(t, func(t *testing.T) {
			silent, _ := newTransport(nil)
			silent.Proxy = nil
			silent.DialContext = func(context.Context, string, string) (net.Conn, error) {
				near, _ := net.Pipe()
				return near, nil
			}
			requests := 0
			c := &Client{transport: newRetrying(roundTripper(func(r *http.Request) (*http.Response, error) {
				requests++
				if requests <= stalls {
					return silent.RoundTrip(r)
				}
				return responseTo(r, httptest.NewRecorder()), nil
			}))}
			_, err := c.Get(t.Context(), "https://127.0.0.1/file", 0, -1)
			if stalls > 1 {
				wantError(t, err, "TLS handshake timeout")
			} else if err != nil {
				t.Error(err)
			}
			if want := min(stalls+1, maxTimeouts); requests != want {
				t.Errorf("%d requests, want %d", requests, want)
			}
		})
	}
}

// crowd makes four requests from each of many goroutines, and returns how many failed.
func crowd(t *testing.T, allow func() bool) (failed int) {
	var mu sync.Mutex
	c := &Client{transport: newRetrying(roundTripper(func(r *http.Request) (*http.Response, error) {
		time.Sleep(20 * time.Millisecond) // The round trip, on synctest's clock.
		mu.Lock()
		defer mu.Unlock()
		w := httptest.NewRecorder()
		if !allow() {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return responseTo(r, w), nil
	}))}
	var group sync.WaitGroup
	for i := range Parallel {
		group.Go(func() {
			for range 4 {
				if _, err := c.Get(t.Context(), fmt.Sprint("https://127.0.0.1/", i), 0, -1); err != nil {
					mu.Lock()
					failed++
					mu.Unlock()
				}
			}
		})
	}
	group.Wait()
	return failed
}

func TestOneRequestASecond(t *testing.T) {
	for _, refusalsCount := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			var last time.Time
			failed := crowd(t, func() bool {
				allowed := time.Since(last) >= time.Second
				if allowed || refusalsCount {
					last = time.Now()
				}
				return allowed
			})
			if took := time.Since(start); failed > 0 || took > 2*4*Parallel*time.Second {
				t.Errorf("%d requests failed, and all took %s; want none, at half the allowed rate or more", failed, took)
			}
		})
	}
}

func TestASpentQuotaFailsEveryRequestSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		failed := crowd(t, func() bool { return false })
		if took := time.Since(start); failed != 4*Parallel || took > 15*time.Second {
			t.Errorf("%d requests failed in %s", failed, took)
		}
	})
}

func TestOneRefusalCostsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, requests := time.Now(), 0
		failed := crowd(t, func() bool {
			requests++
			return requests != 1
		})
		if took := time.Since(start); failed > 0 || took > 3*time.Second {
			t.Errorf("%d requests failed, and all took %s", failed, took)
		}
	})
}
