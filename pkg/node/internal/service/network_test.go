package service

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// network is some nodes' services and stores. Package link has the tests of TLS, which is left out here.
type network struct {
	t     *testing.T
	nodes map[string]*node

	mu sync.Mutex
	// sent counts the bytes of each node's answers.
	sent map[string]int
}

type node struct {
	cluster.Node
	*Service
	network *network
	s       *session.Session
	log     bytes.Buffer
	down    bool
}

// newNetwork has the nodes cp1 to cp3, e1, and some workers from w1 on.
func newNetwork(t *testing.T, workers int) *network {
	c := &cluster.Cluster{}
	add := func(name string, role cluster.Role) {
		address := fmt.Sprint("10.0.0.", len(c.Nodes)+1)
		c.Nodes = append(c.Nodes, cluster.Node{Name: name, Address: address, Roles: []cluster.Role{role}})
	}
	for i := range 3 {
		add(fmt.Sprint("cp", i+1), cluster.ControlPlane)
	}
	add("e1", cluster.Etcd)
	for i := range workers {
		add(fmt.Sprint("w", i+1), cluster.Worker)
	}
	n := &network{t: t, nodes: map[string]*node{}, sent: map[string]int{}}
	for _, member := range c.Nodes {
		view := *c
		if !member.Has(cluster.ControlPlane) {
			view.Nodes = slices.Concat(c.Nodes[:4], []cluster.Node{member})
		}
		n.add(&kit.Kit{Node: member, Cluster: &view})
	}
	return n
}

func (n *network) add(k *kit.Kit) {
	added := &node{Node: k.Node, network: n}
	h := host.Host{Files: disk.Local()}
	s := session.Blank(h, session.Options{Progress: &added.log})
	s.UseKit(&session.Kit{Kit: k})
	dir := n.t.TempDir()
	s.Bundles.Store.Dir = filepath.Join(dir, "blobs")
	s.Bundles.Store.Locks = filepath.Join(dir, "locks")
	s.Peers = exchange.New(s.Node(), added, s.Out)
	s.Bundles.Peers = s.Peers
	added.s = s
	added.Service = New(h, io.Discard, nil)
	added.joining = s
	n.nodes[k.Node.Name] = added
}

func (n *node) certificate(realm link.Realm) *tls.ConnectionState {
	subject := pkix.Name{CommonName: "kubeferry:" + n.Name, Organization: []string{"system:masters"}}
	if n.Has(cluster.Worker) {
		subject = pkix.Name{CommonName: "system:node:" + n.Name, Organization: []string{"system:nodes"}}
	}
	return &tls.ConnectionState{ServerName: string(realm), PeerCertificates: []*x509.Certificate{{Subject: subject}}}
}

func (n *node) Link(realm link.Realm) (link.Client, error) { return caller{n, realm}, nil }

func (*node) Workers(context.Context) []cluster.Node { return nil }

type caller struct {
	*node
	realm link.Realm
}

func (caller) CloseIdleConnections() {}

func (c caller) RoundTrip(req *http.Request) (*http.Response, error) {
	for _, other := range c.network.nodes {
		if other.Address != req.URL.Hostname() || other.down {
			continue
		}
		req.RemoteAddr = c.Address + ":1"
		req.TLS = c.certificate(c.realm)
		recorder := httptest.NewRecorder()
		other.Handler().ServeHTTP(recorder, req)
		c.network.mu.Lock()
		c.network.sent[other.Name] += recorder.Body.Len()
		c.network.mu.Unlock()
		resp := recorder.Result()
		resp.TLS = other.certificate(c.realm)
		return resp, nil
	}
	return nil, syscall.ECONNREFUSED
}

// put has some nodes hold content under a blob's name.
func (n *network) put(b archive.Blob, content []byte, names ...string) {
	for _, name := range names {
		if err := n.nodes[name].s.Bundles.Store.Put(n.t.Context(), b.Digest, bytes.NewReader(content)); err != nil {
			n.t.Fatal(err)
		}
	}
}

// publish gives the control planes a blob that is worth a referral.
func (n *network) publish(fill byte) archive.Blob {
	content := bytes.Repeat([]byte{fill}, 4*small)
	b := archive.Blob{Digest: digest.FromBytes(content), Size: int64(len(content))}
	n.put(b, content, "cp1", "cp2", "cp3")
	return b
}

func (n *network) fetch(name string, b archive.Blob) error {
	return n.nodes[name].s.Bundles.Fetch(n.t.Context(), b, io.Discard)
}

func (n *network) mustFetch(name string, b archive.Blob) {
	n.t.Helper()
	if err := n.fetch(name, b); err != nil || !n.nodes[name].s.Bundles.Store.Intact(n.t.Context(), b.Digest) {
		n.t.Errorf("%s has no good copy: %v", name, err)
	}
}
