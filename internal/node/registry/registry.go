// Package registry is the read-only OCI distribution endpoint from which a node's containerd pulls bundled images.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/opencontainers/go-digest"
)

// Address is where every node serves the endpoint, in plain HTTP.
const Address = "127.0.0.1:6446"

// ErrUnknown means that no bundle has what was asked for.
var ErrUnknown = errors.New("not in any bundle")

// Content is a manifest, an index, a configuration or a layer.
type Content struct {
	Digest digest.Digest
	Size   int64
	// Manifest is true for an index too.
	Manifest bool
}

// Library holds the images. Its repositories have their full upstream names, such as docker.io/library/nginx.
type Library interface {
	// Find returns what a tag or a digest names, or an error that wraps ErrUnknown.
	// The text of any other error is shown to the user.
	Find(ctx context.Context, repository, reference string) (Content, error)
	// Open may first have to fetch the content from another node, which can take minutes.
	Open(ctx context.Context, c Content) (io.ReadSeekCloser, error)
	// Tags lists a repository's tags, sorted.
	Tags(ctx context.Context, repository string) []string
}

// Handler serves a Library. It needs HTTP/1 and the server's own ResponseWriter, to hijack it and for sendfile.
type Handler struct {
	Library Library
	// Elsewhere reports whether containerd may get a host's images from another place. Nil means never.
	Elsewhere func(ctx context.Context, host string) bool
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		writeError(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is read-only")
		return
	}
	if r.URL.Path == "/v2/" || r.URL.Path == "/v2" {
		writeJSON(w, http.StatusOK, struct{}{})
		return
	}
	t, err := parseTarget(r.URL.Path, r.URL.Query().Get("ns"))
	if err != nil {
		writeError(w, http.StatusNotFound, "NAME_UNKNOWN", err.Error())
		return
	}
	if t.kind == tags {
		h.serveTags(w, r, t)
		return
	}
	c, err := h.find(r.Context(), t)
	switch {
	case errors.Is(err, ErrUnknown):
		h.miss(w, r, t)
	case err != nil:
		fail(w, r, err)
	case t.kind == manifests:
		h.serveManifest(w, r, c)
	default:
		h.serveBlob(w, r, c)
	}
}

func (h Handler) find(ctx context.Context, t target) (Content, error) {
	if !t.hasValidReference() {
		return Content{}, ErrUnknown
	}
	for _, repository := range t.spellings() {
		c, err := h.Library.Find(ctx, repository, t.reference)
		if errors.Is(err, ErrUnknown) {
			continue
		}
		if err != nil {
			return Content{}, fmt.Errorf("find %s: %w", t, err)
		}
		if c.Manifest || t.kind == blobs {
			return c, nil
		}
	}
	return Content{}, ErrUnknown
}
