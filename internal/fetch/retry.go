package fetch

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/version"
)

const (
	maxAttempts = 6
	// A connection that times out has taken long already, and is often a firewall's doing.
	maxTimeouts = 3
	// A server that asks for a longer pause is reported, not waited for.
	maxRetryAfter = 2 * time.Minute
)

func newBackOff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.Multiplier = 200*time.Millisecond, 2
	return b
}

// retrying repeats requests that may succeed later. It sits below the
// registry's authentication, so token requests are repeated too.
type retrying struct {
	next  http.RoundTripper
	paces *sync.Map // from origin to *pace
}

func newRetrying(next http.RoundTripper) retrying { return retrying{next, new(sync.Map)} }

func (t retrying) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "kubeferry/"+version.Number)
	host, _ := t.paces.LoadOrStore(origin(req.URL), new(pace))
	tries := attempts{host: host.(*pace), pauses: newBackOff()}
	for {
		round, err := tries.host.wait(req.Context())
		if err != nil {
			return nil, err
		}
		resp, err := t.next.RoundTrip(req)
		pause, again := tries.judge(round, resp, err)
		if !again || !repeatable(req, resp) {
			return resp, err
		}
		if err == nil {
			resp.Body.Close()
		}
		if !parallel.Sleep(req.Context(), pause) {
			return nil, req.Context().Err()
		}
		if hasBody(req) {
			req = req.Clone(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// attempts are those of one request.
type attempts struct {
	host     *pace
	pauses   backoff.BackOff
	failures int
}

// judge says whether to try again, and after how long.
func (a *attempts) judge(round int, resp *http.Response, err error) (pause time.Duration, again bool) {
	if err != nil {
		a.failures++
		return a.pauses.NextBackOff(), dropped(err) && a.failures < maxAttempts || timedOut(err) && a.failures < maxTimeouts
	}
	asked := retryAfter(resp.Header.Get("Retry-After"))
	switch {
	case resp.StatusCode == http.StatusUnauthorized: // A challenge says nothing about a rate limit.
		return 0, false
	case !busy(resp.StatusCode):
		a.host.served()
		return 0, false
	case asked > maxRetryAfter:
		return 0, false
	case resp.StatusCode == http.StatusTooManyRequests:
		return 0, a.host.refused(round, asked)
	}
	a.failures++
	return max(a.pauses.NextBackOff(), asked), a.failures < maxAttempts
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// repeatable allows for a server that has taken part of a body, unless it turned the request away.
func repeatable(req *http.Request, resp *http.Response) bool {
	return !hasBody(req) || resp != nil && resp.StatusCode == http.StatusTooManyRequests && req.GetBody != nil
}

// timedOut covers the name's lookup, the connection and the TLS handshake.
func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

func busy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		status >= 500 && status != http.StatusNotImplemented
}

// dropped tells a broken connection from one that cannot be made. Waiting does
// not mend a wrong name, a closed port or a bad certificate.
func dropped(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read" || op.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return time.Until(when)
	}
	return 0
}
