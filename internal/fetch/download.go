package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cenkalti/backoff/v5"
)

func send(
	ctx context.Context, client *http.Client, method, address string, header http.Header,
) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, explain(err)
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return nil, explainRedirect(req.URL, explain(err))
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		defer resp.Body.Close()
		return nil, newStatusError(req, resp)
	}
	return resp, nil
}

// explain removes secrets from a request's error and adds the usual fix.
func explain(err error) error {
	for u, ok := errors.AsType[*url.Error](err); ok; u, ok = errors.AsType[*url.Error](u.Err) {
		u.URL = Redact(u.URL)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; if a private CA signed it, pass that CA with --ca-file", err)
	}
	return err
}

// explainRedirect says how a request came to fail at a host that the user never named.
func explainRedirect(asked *url.URL, err error) error {
	failure, failed := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if !failed || untrusted || errors.Is(err, context.Canceled) {
		return err
	}
	target, parseErr := url.Parse(failure.URL)
	if parseErr != nil || canonicalHost(target) == canonicalHost(asked) {
		return err
	}
	return fmt.Errorf("get %s: it redirects to %s: %w; %s",
		Redact(asked.String()), target.Host, failure.Err, firewallAdvice(target.Host))
}

// resumer is a response body that carries on where a connection dropped.
type resumer struct {
	ctx         context.Context
	client      *http.Client
	address     string
	accept      string
	offset, end int64 // end is negative for the whole rest
	body        io.ReadCloser
}

func download(ctx context.Context, client *http.Client, address string, offset, length int64) (io.ReadCloser, error) {
	r := &resumer{ctx: ctx, client: client, address: address, offset: offset, end: -1}
	if length >= 0 {
		r.end = offset + length
	}
	return r.start()
}

func (r *resumer) start() (io.ReadCloser, error) {
	if err := r.connect(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *resumer) connect() error {
	header := http.Header{}
	if r.accept != "" {
		header.Set("Accept", r.accept)
	}
	if r.end >= 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", r.offset, r.end-1))
	} else if r.offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", r.offset))
	}
	resp, err := send(r.ctx, r.client, http.MethodGet, r.address, header)
	if err != nil {
		return err
	}
	if resp.StatusCode == http.StatusOK { // Ranges are optional: this is the whole file.
		_, err = io.CopyN(io.Discard, resp.Body, r.offset)
	} else if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", r.offset)) {
		err = fmt.Errorf("asked for the bytes from %d, got %q", r.offset, got)
	}
	if err != nil {
		resp.Body.Close()
		return fmt.Errorf("get %s: %w", Redact(r.address), err)
	}
	r.body = resp.Body
	return nil
}

// Read gives up only after several attempts in a row that bring no new byte.
func (r *resumer) Read(p []byte) (int, error) {
	if r.end >= 0 {
		if r.offset == r.end {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), r.end-r.offset)]
	}
	if n, err := r.read(p); !dropped(err) || err == io.EOF { //nolint:errorlint // a wrapped EOF is a drop
		return n, err
	}
	return backoff.Retry(r.ctx, func() (int, error) {
		n, err := r.read(p)
		if err != nil && (!dropped(err) || err == io.EOF) { //nolint:errorlint // as above
			err = backoff.Permanent(err)
		}
		return n, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxTries(maxAttempts))
}

// read returns bytes or an error, never both.
func (r *resumer) read(p []byte) (int, error) {
	if r.body == nil {
		if err := r.connect(); err != nil {
			return 0, err
		}
	}
	n, err := r.body.Read(p)
	r.offset += int64(n)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader's own EOF is never wrapped
		_ = r.Close()
		err = fmt.Errorf("get %s: connection lost after %d bytes: %w", Redact(r.address), r.offset, err)
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (r *resumer) Close() error {
	if r.body == nil {
		return nil
	}
	defer func() { r.body = nil }()
	return r.body.Close()
}
