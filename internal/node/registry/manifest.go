package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

// maxManifest bounds a request's memory. containerd takes about half as much.
const maxManifest = 8 << 20

// serveManifest opens the content even for HEAD, as only its bytes tell its type.
func (h Handler) serveManifest(w http.ResponseWriter, r *http.Request, c Content) {
	data, err := h.readManifest(r.Context(), c)
	if err != nil {
		fail(w, r, fmt.Errorf("read manifest %s: %w", c.Digest, err))
		return
	}
	w.Header().Set("Content-Type", mediaType(data))
	w.Header().Set("Docker-Content-Digest", c.Digest.String())
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func (h Handler) readManifest(ctx context.Context, c Content) ([]byte, error) {
	if c.Size > maxManifest {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", c.Size, maxManifest)
	}
	content, err := h.Library.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, c.Size)
	_, err = io.ReadFull(content, data)
	return data, err
}

// mediaType returns a manifest's type. Only OCI's own types may leave the field out.
func mediaType(manifest []byte) string {
	var fields struct {
		MediaType string          `json:"mediaType"`
		Manifests json.RawMessage `json:"manifests"`
	}
	_ = json.Unmarshal(manifest, &fields) // The client will say what is wrong with it.
	switch {
	case fields.MediaType != "":
		return fields.MediaType
	case fields.Manifests != nil:
		return v1.MediaTypeImageIndex
	}
	return v1.MediaTypeImageManifest
}
