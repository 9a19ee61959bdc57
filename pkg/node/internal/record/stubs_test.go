package record

import (
	"context"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// stubAPI has the ConfigMap under the names that every release uses, and some nodes.
type stubAPI struct {
	kube.API
	maps   map[string]corev1.ConfigMap
	nodes  []corev1.Node
	err    error
	writes int
}

func apiWith(record []byte) *stubAPI {
	stored := corev1.ConfigMap{Data: map[string]string{"cluster.json": string(record)}}
	return &stubAPI{maps: map[string]corev1.ConfigMap{"kubeferry": stored}}
}

func (a *stubAPI) record() []byte { return []byte(a.maps["kubeferry"].Data["cluster.json"]) }

func (a *stubAPI) ConfigMap(_ context.Context, name string) (corev1.ConfigMap, error) {
	return a.maps[name], a.err
}

func (a *stubAPI) SaveConfigMap(_ context.Context, m corev1.ConfigMap) error {
	a.maps[m.Name] = m
	a.writes++
	return nil
}

func (a *stubAPI) Nodes(context.Context, string) ([]corev1.Node, error) {
	return slices.Clone(a.nodes), a.err
}

type stubEtcd struct {
	etcd.Client
	keys map[string]string
	// readErr and writeErr fail every read or write.
	readErr, writeErr error
}

func (e *stubEtcd) List(_ context.Context, prefix string) (map[string]string, error) {
	if e.readErr != nil {
		return nil, e.readErr
	}
	found := map[string]string{}
	for key, value := range e.keys {
		if rest, under := strings.CutPrefix(key, prefix); under {
			found[rest] = value
		}
	}
	return found, nil
}

func (e *stubEtcd) Swap(_ context.Context, key, old, value string) error {
	switch {
	case e.writeErr != nil:
		return e.writeErr
	case e.keys[key] != old:
		return etcd.ErrConflict
	}
	e.keys[key] = value
	return nil
}

type stubPeers struct {
	host.Peers
	api  *stubAPI
	etcd *stubEtcd
}

func (p stubPeers) API(pki.Identity, string) (kube.API, error)        { return p.api, nil }
func (p stubPeers) Etcd(pki.Identity, ...string) (etcd.Client, error) { return p.etcd, nil }

// controlPlane returns a session on cp1 of the sample site, which also lists the worker w1.
func controlPlane(api *stubAPI, store *stubEtcd) *session.Session {
	s := session.Blank(host.Host{Peers: stubPeers{api: api, etcd: store}}, session.Options{})
	s.Own = must(session.ParseKit(must(os.ReadFile(samples + "site-v1/kits/cp1.kit"))))
	for _, name := range kit.Authorities() { // The sample's CAs will expire one day.
		ca := must(pki.NewAuthority(name))
		s.Own.Files[name+".crt"] = ca.Cert
		s.Own.Files[name+".key"] = ca.Key
	}
	s.UseKit(s.Own)
	return s
}
