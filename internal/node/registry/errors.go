package registry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"
)

// containerd resolves a name with a HEAD request to each host in turn, and goes on after any failure here.
// If all fail, it reports the first error of the highest rank:
//
//  1. a status of 400 or more, other than 404, with its reason phrase;
//  2. a 404, as "not found";
//  3. a request that got no status, as when DNS, TLS or a token service fails.
//
// The endpoint is asked first, so the rank of its answer decides which of the other hosts' errors it hides.

// elsewhereNote is a URL that cannot be followed, so that a redirect to it is an error of the lowest rank, which
// quotes it. A 404 would turn a registry's bad certificate or refused login into "not found".
const elsewhereNote = "kubeferry: not in any bundle, and the registry was unreachable, untrusted or refused the " +
	"login; `journalctl -u containerd` on the node has the cause"

// miss answers a request for something that no bundle has.
func (h Handler) miss(w http.ResponseWriter, r *http.Request, t target) {
	message := fmt.Sprintf("%s is %v", t, ErrUnknown)
	host := r.URL.Query().Get("ns")
	resolving := host != "" && r.Method == http.MethodHead
	switch {
	case resolving && h.Elsewhere != nil && h.Elsewhere(r.Context(), host):
		w.Header().Set("Location", elsewhereNote)
		w.WriteHeader(http.StatusTemporaryRedirect)
	case resolving:
		writeReason(w, http.StatusGone, message)
	case t.kind == blobs:
		writeError(w, http.StatusNotFound, "BLOB_UNKNOWN", message)
	default:
		writeError(w, http.StatusNotFound, "MANIFEST_UNKNOWN", message)
	}
}

// fail shows an error of the library to the user.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Method == http.MethodHead {
		writeReason(w, http.StatusInternalServerError, err.Error())
		return
	}
	writeError(w, http.StatusInternalServerError, "UNKNOWN", err.Error())
}

// writeReason puts a message in the status line, since the answer to HEAD has no body. net/http cannot do that.
func writeReason(w http.ResponseWriter, status int, message string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.WriteHeader(status)
		return
	}
	defer conn.Close()
	line := strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status, line)
}

type errorBody struct {
	Errors []errorEntry `json:"errors"`
}

type errorEntry struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	writeJSON(w, status, errorBody{[]errorEntry{{code, message}}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has left.
}
