package service

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// request is one from a node of this cluster.
type request struct {
	*http.Request
	w      http.ResponseWriter
	caller link.Peer
	s      *session.Session
	// digest is the one in the path, if that has any.
	digest digest.Digest
}

// Handler answers other nodes. Its connections must come from package link.
func (v *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range []struct {
		path   string
		may    func(request) bool
		answer func(request)
	}{
		{exchange.BlobsPath + "{digest}", anyNode, v.blob},
		{exchange.SignaturesPath + "{digest}", anyNode, signature},
		{exchange.CatalogPath, anyNode, catalog},
		{exchange.OrdersPath, anyNode, assignments},
		{exchange.HandoutsPath + "{owner}/{digest}", ownerOrControlPlane, handout},
		{exchange.ProgressPath, controlPlane, progress},
		{exchange.StatusPath, controlPlane, v.inspect},
	} {
		mux.HandleFunc(http.MethodGet+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			if req, admitted := v.admit(w, r); admitted && req.require(route.may(req)) {
				route.answer(req)
			}
		})
	}
	return mux
}

func (v *Service) admit(w http.ResponseWriter, r *http.Request) (req request, admitted bool) {
	req = request{Request: r, w: w, digest: digest.Digest(r.PathValue("digest"))}
	var err error
	if req.caller, err = link.Identify(link.Realm(r.TLS.ServerName), r.TLS); err != nil {
		req.fail(http.StatusForbidden, err)
		return req, false
	}
	if req.s, err = v.current(r.Context()); err != nil {
		req.fail(http.StatusInternalServerError, err)
		return req, false
	}
	switch {
	case req.s.State.Members.RemovedAt(req.caller.Name) > 0:
		w.Header().Set(exchange.RemovedHeader, "true")
		req.fail(http.StatusForbidden, exchange.ErrRemoved)
	case req.s.State.Removed(req.s.Kit.Node.Name):
		req.fail(http.StatusGone, errors.New("it was removed from the cluster"))
	case req.digest != "" && !blob.Valid(req.digest):
		req.fail(http.StatusBadRequest, errors.New("that is not a SHA-256 digest"))
	case r.ContentLength != 0:
		req.fail(http.StatusRequestEntityTooLarge, errors.New("no request has a body"))
	default:
		return req, true
	}
	return req, false
}

func anyNode(request) bool { return true }

// controlPlane settles for etcd's CA on a dedicated etcd node, which knows no other.
func controlPlane(r request) bool {
	return r.caller.IsControlPlane() || r.caller.Signs && !r.s.Node().Kubernetes()
}

func ownerOrControlPlane(r request) bool {
	owner := r.PathValue("owner")
	if r.caller.Realm == link.Kubernetes {
		return r.caller.IsControlPlane() || r.caller.Name == owner && !r.isControlPlane(owner)
	}
	// Whoever has etcd's CA can sign any name, which must not get it a kit with another CA's secrets.
	return r.caller.Name == owner && slices.ContainsFunc(r.s.Node().Cluster.Nodes, func(n cluster.Node) bool {
		return n.Name == owner && !n.Has(cluster.ControlPlane, cluster.Worker)
	})
}

// isControlPlane keeps a control plane's kubelet, which has no CA key, from reading the kit that has them all.
func (r request) isControlPlane(name string) bool {
	return slices.ContainsFunc(r.s.Node().Cluster.With(cluster.ControlPlane), func(n cluster.Node) bool {
		return n.Name == name
	})
}

func (r request) require(may bool) bool {
	if !may {
		r.fail(http.StatusForbidden, errors.New(r.caller.Name+" may not read that"))
	}
	return may
}

func (r request) fail(status int, err error) { http.Error(r.w, err.Error(), status) }

// send answers with a document, or with 404 for none.
func (r request) send(data []byte) {
	if data == nil {
		http.NotFound(r.w, r.Request)
		return
	}
	_, _ = pacedWriter{r.w}.Write(data)
}

func (r request) sendJSON(value any, err error) {
	var data []byte
	if err == nil {
		data, err = json.Marshal(value)
	}
	if err != nil {
		r.fail(http.StatusInternalServerError, err)
		return
	}
	r.send(data)
}
