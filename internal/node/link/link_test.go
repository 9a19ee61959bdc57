package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
)

// address is on loopback, and apart from those of other tests.
const address = "127.64.45.1"

var (
	worker = pki.Request{Name: "system:node:w1", Groups: []string{"system:nodes"}}
	plane  = pki.Request{Name: "kubeferry:cp1", Groups: []string{"system:masters"}}
	admin  = pki.Request{Name: "kubernetes-admin", Groups: []string{"system:masters"}}
)

func authority(t *testing.T) pki.Authority {
	ca, err := pki.NewAuthority("ca")
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

func identity(t *testing.T, ca pki.Authority, r pki.Request) pki.Identity {
	pair, err := ca.Issue(r, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return pki.Identity{Trust: ca.Cert, Pair: pair}
}

// serve answers each request with who has made it.
func serve(t *testing.T, own map[Realm]pki.Identity) {
	identities := func(_ context.Context, realm Realm) (pki.Identity, error) {
		if id, has := own[realm]; has {
			return id, nil
		}
		return pki.Identity{}, errors.New("no such realm")
	}
	stop, err := Serve(address, identities, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, err := Identify(Realm(r.TLS.ServerName), r.TLS)
		fmt.Fprint(w, peer.Name, " ", peer.IsControlPlane(), " ", err)
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
}

func ask(t *testing.T, id pki.Identity, realm Realm, path string) string {
	client, err := New(id, realm)
	if err != nil {
		t.Fatal(err)
	}
	defer client.CloseIdleConnections()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+":"+Port+path, nil)
	resp, err := client.RoundTrip(req)
	if err != nil {
		return "refused: " + err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestBothEndsMustBeNodesOfTheCluster(t *testing.T) {
	kubernetes, etcd, foreign := authority(t), authority(t), authority(t)
	serve(t, map[Realm]pki.Identity{Kubernetes: identity(t, kubernetes, worker), Etcd: identity(t, etcd, plane)})
	trusting := func(ca pki.Authority, id pki.Identity) pki.Identity {
		return pki.Identity{Trust: ca.Cert, Pair: id.Pair}
	}
	for name, c := range map[string]struct {
		id    pki.Identity
		realm Realm
		want  string
	}{
		"a worker":                     {identity(t, kubernetes, worker), Kubernetes, "w1 false <nil>"},
		"a control plane":              {identity(t, kubernetes, plane), Kubernetes, "cp1 true <nil>"},
		"an etcd node, under any name": {identity(t, etcd, plane), Etcd, "cp1 false <nil>"},
		"an etcd node, as a kubelet":   {identity(t, etcd, worker), Etcd, "is not a node's"},
		"an administrator":             {identity(t, kubernetes, admin), Kubernetes, "is not a node's"},
		"etcd's CA in the other realm": {trusting(kubernetes, identity(t, etcd, plane)), Kubernetes, "refused"},
		"another cluster's node":       {trusting(kubernetes, identity(t, foreign, plane)), Kubernetes, "refused"},
		"another cluster's server":     {trusting(foreign, identity(t, kubernetes, worker)), Kubernetes, "unknown authority"},
		"an unknown realm":             {identity(t, kubernetes, plane), "other", "refused"},
	} {
		if got := ask(t, c.id, c.realm, "/"); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	long := "/" + strings.Repeat("a", 2*maxHeader)
	if got := ask(t, identity(t, kubernetes, worker), Kubernetes, long); strings.Contains(got, "w1") {
		t.Error("a request past the limit was answered")
	}
}

func TestAServerThatIsNoNodeIsRefused(t *testing.T) {
	ca := authority(t)
	serve(t, map[Realm]pki.Identity{Kubernetes: identity(t, ca, admin)})
	if got := ask(t, identity(t, ca, worker), Kubernetes, "/"); !strings.Contains(got, "refused") {
		t.Errorf("got %q", got)
	}
}

func TestAKubeletsServingCertificateIsNoIdentity(t *testing.T) {
	ca := authority(t)
	serving := worker
	serving.Hosts = []string{"w1", address}
	serving.ServerOnly = true
	serve(t, map[Realm]pki.Identity{Kubernetes: identity(t, ca, plane)})
	if got := ask(t, identity(t, ca, worker), Kubernetes, "/"); !strings.HasPrefix(got, "w1 ") {
		t.Errorf("its client certificate got %q", got)
	}
	if got := ask(t, identity(t, ca, serving), Kubernetes, "/"); strings.HasPrefix(got, "w1 ") {
		t.Errorf("its serving certificate got %q", got)
	}
}
