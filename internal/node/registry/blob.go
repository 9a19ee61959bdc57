package registry

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// headerDelay is well under the 30 seconds that containerd waits for headers.
const headerDelay = 10 * time.Second

// serveBlob does without http.ServeContent, which needs the content before it can send the headers.
func (h Handler) serveBlob(w http.ResponseWriter, r *http.Request, c Content) {
	part, ok := parseRange(r.Header.Get("Range"), c.Size)
	if !ok {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", c.Size))
		writeError(w, http.StatusRequestedRangeNotSatisfiable, "SIZE_INVALID", "the range is not within the blob")
		return
	}
	if r.Method == http.MethodHead {
		writeBlobHeader(w, c, part)
		return
	}
	flushed := make(chan struct{})
	timer := time.AfterFunc(headerDelay, func() {
		defer close(flushed)
		writeBlobHeader(w, c, part)
		_ = http.NewResponseController(w).Flush() // If the client has left, the context ends Open.
	})
	content, err := h.Library.Open(r.Context(), c)
	late := !timer.Stop()
	if late {
		<-flushed
	}
	if err == nil {
		defer content.Close()
		_, err = content.Seek(part.start, io.SeekStart)
	}
	switch {
	case err != nil && late:
		return // The server closes a connection whose body is short, and the client asks again.
	case err != nil:
		fail(w, r, fmt.Errorf("read blob %s: %w", c.Digest, err))
		return
	case !late:
		writeBlobHeader(w, c, part)
	}
	_, _ = io.CopyN(w, content, part.length) // This reaches sendfile. A failure leaves the body short.
}

func writeBlobHeader(w http.ResponseWriter, c Content, part byteRange) {
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(part.length, 10))
	header.Set("Docker-Content-Digest", c.Digest.String())
	header.Set("Accept-Ranges", "bytes")
	if !part.partial {
		w.WriteHeader(http.StatusOK)
		return
	}
	header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", part.start, part.start+part.length-1, c.Size))
	w.WriteHeader(http.StatusPartialContent)
}
