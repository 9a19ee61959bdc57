package fetch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	maxReasonBody = 16 << 10
	maxReason     = 500
)

// StatusError is a server's refusal.
type StatusError struct {
	URL        string
	Code       int
	RetryAfter string
	// RedirectedTo is the host that refused, if the URL's own host sent the request on to it.
	RedirectedTo string
	// Reason is the server's explanation, on one line.
	Reason string

	diagnostics []transport.Diagnostic
}

// newStatusError reads the response to a request for a URL.
func newStatusError(req *http.Request, resp *http.Response) *StatusError {
	e := &StatusError{URL: Redact(req.URL.String()), Code: resp.StatusCode, RetryAfter: resp.Header.Get("Retry-After")}
	e.RedirectedTo = redirectedTo(resp.Request)
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReasonBody)) // The status is enough without it.
	var document struct {
		Errors []transport.Diagnostic `json:"errors"`
	}
	_ = json.Unmarshal(body, &document)
	e.diagnostics = document.Errors
	e.Reason = oneLine(describe(e.diagnostics))
	// Other text may repeat the URL, so it is quoted only if that has no signature or token.
	plain := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain")
	if e.Reason == "" && plain && resp.Request.URL.RawQuery == "" && e.Code != http.StatusNotFound {
		e.Reason = oneLine(string(body))
	}
	return e
}

// redirectedTo returns a request's host, if redirects led there from another.
func redirectedTo(req *http.Request) string {
	first := req
	for first != nil && first.Response != nil {
		first = first.Response.Request
	}
	if first == nil || canonicalHost(first.URL) == canonicalHost(req.URL) {
		return ""
	}
	return req.URL.Host
}

func describe(diagnostics []transport.Diagnostic) string {
	var parts []string
	for _, d := range diagnostics {
		parts = append(parts, strings.Trim(string(d.Code)+": "+d.Message, ": "))
		if detail, ok := d.Detail.(string); ok && detail != "" {
			parts = append(parts, detail)
		}
	}
	return strings.Join(parts, "; ")
}

// oneLine makes a server's text short, and safe for a terminal.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", maxReason, strings.Join(words, " "))
}

func firewallAdvice(host string) string {
	return "check that your firewall or proxy allows " + host + ", or use --mirror"
}

func (e *StatusError) Error() string {
	msg := fmt.Sprintf("get %s: ", e.URL)
	if e.RedirectedTo != "" {
		msg += fmt.Sprintf("it redirects to %s, which answers ", e.RedirectedTo)
	}
	msg += fmt.Sprintf("%d %s", e.Code, http.StatusText(e.Code))
	if e.Reason != "" {
		msg += " (" + e.Reason + ")"
	}
	if e.RetryAfter != "" {
		msg += "; the server says to try again later (Retry-After: " + e.RetryAfter + ")"
	}
	if e.RedirectedTo != "" && denied(e.Code) {
		msg += "; " + firewallAdvice(e.RedirectedTo)
	}
	return msg
}

// Is makes a 404 an fs.ErrNotExist.
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrNotExist && e.Code == http.StatusNotFound
}

func denied(code int) bool { return code == http.StatusUnauthorized || code == http.StatusForbidden }

// IsDenied reports whether the host that was asked wants a login, or another one.
func IsDenied(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return denied(status.Code) && status.RedirectedTo == ""
	}
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && denied(refusal.StatusCode) && redirectedTo(refusal.Request) == ""
}

// IsAbsent reports whether a registry answered that it has no such image, or
// refused to show it, which is how many registries say the same. It is false
// if the registry could not be reached, was busy, or redirected to a host that
// refused: the image may well exist then.
func IsAbsent(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return IsDenied(err) || unknown(status.Code, status.diagnostics)
	}
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && (IsDenied(err) || unknown(refusal.StatusCode, refusal.Errors))
}

func unknown(code int, diagnostics []transport.Diagnostic) bool {
	return code == http.StatusNotFound || slices.ContainsFunc(diagnostics, func(d transport.Diagnostic) bool {
		return d.Code == transport.ManifestUnknownErrorCode || d.Code == transport.NameUnknownErrorCode
	})
}
