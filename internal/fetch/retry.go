package fetch

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/kubeferry/kubeferry/internal/version"
)

const (
	maxAttempts = 6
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
type retrying struct{ next http.RoundTripper }

func (t retrying) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "kubeferry/"+version.Number)
	pauses := newBackOff()
	for attempt := 1; ; attempt++ {
		resp, err := t.next.RoundTrip(req)
		pause, again := pauses.NextBackOff(), dropped(err)
		if err == nil {
			pause = max(pause, retryAfter(resp.Header.Get("Retry-After")))
			again = busy(resp.StatusCode) && pause <= maxRetryAfter
		}
		// A server may have taken part of a body, unless it turned the request away.
		hasBody := req.Body != nil && req.Body != http.NoBody
		if !again || attempt == maxAttempts || hasBody && (err != nil || resp.StatusCode != http.StatusTooManyRequests || req.GetBody == nil) {
			return resp, err
		}
		if err == nil {
			resp.Body.Close()
		}
		select {
		case <-time.After(pause):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
		if hasBody {
			req = req.Clone(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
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
