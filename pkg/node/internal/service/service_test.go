package service

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/registry"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
)

func TestControlPlanesSendEachBlobOnceHoweverManyWorkersAsk(t *testing.T) {
	const workers = 30
	n := newNetwork(t, workers)
	blobs := []archive.Blob{n.publish(1), n.publish(2), n.publish(3)}
	var fetching sync.WaitGroup
	for i := range workers {
		for _, b := range blobs {
			fetching.Go(func() { n.mustFetch(fmt.Sprint("w", i+1), b) })
		}
	}
	fetching.Wait()
	share := int(bundles.Size(blobs))
	if sent := n.sent["cp1"] + n.sent["cp2"] + n.sent["cp3"]; sent != share {
		t.Errorf("they sent %d bytes, and a worker's share is %d", sent, share)
	}
	for name, sent := range n.sent {
		if sent > 3*share {
			t.Errorf("%s sent %d bytes", name, sent)
		}
	}
}

func TestAPeerWithWrongBytesOrNoneIsSkipped(t *testing.T) {
	n := newNetwork(t, 4)
	b := n.publish(1)
	n.mustFetch("w1", b)
	n.put(b, make([]byte, b.Size), "w1")
	n.mustFetch("w2", b)
	if log := n.nodes["w2"].log.String(); !strings.Contains(log, n.nodes["w1"].Address+" did not send the right bytes") {
		t.Errorf("w2 said %q", log)
	}
	n.put(b, make([]byte, 2*b.Size), "w1")
	n.nodes["w2"].down = true
	n.mustFetch("w3", b)
}

func TestABlobIsFoundOnAnyNodeOrIsUnavailable(t *testing.T) {
	n := newNetwork(t, 3)
	content := []byte("only one worker has this")
	b := archive.Blob{Digest: digest.FromBytes(content), Size: int64(len(content))}
	n.put(b, []byte("a control plane has junk"), "cp1")
	err := n.fetch("w1", b)
	if !errors.Is(err, bundles.ErrUnavailable) || n.nodes["w1"].s.Bundles.Store.Has(b.Digest, b.Size) {
		t.Errorf("with no good copy anywhere: %v", err)
	}
	n.put(b, content, "w3")
	for _, name := range []string{"w1", "cp1", "e1"} {
		n.mustFetch(name, b)
	}
}

func (n *network) status(from string, realm link.Realm, request string) int {
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequestWithContext(n.t.Context(), method, "https://"+n.nodes["cp1"].Address+path, nil)
	resp, err := caller{n.nodes[from], realm}.RoundTrip(req)
	if err != nil {
		n.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestWhatEachIdentityMayRead(t *testing.T) {
	n := newNetwork(t, 2)
	blob := exchange.BlobsPath + n.publish(1).Digest.String()
	handout := func(owner string) string {
		return "GET " + exchange.HandoutsPath + owner + "/" + digest.FromString("").String()
	}
	const allowed = http.StatusNotFound // There is no such handout.
	for _, c := range []struct {
		from    string
		realm   link.Realm
		request string
		want    int
	}{
		{"w1", link.Kubernetes, "GET " + blob, http.StatusOK},
		{"w1", link.Kubernetes, "PUT " + blob, http.StatusMethodNotAllowed},
		{"w1", link.Kubernetes, "POST " + exchange.OrdersPath, http.StatusMethodNotAllowed},
		{"w1", link.Kubernetes, "GET " + exchange.BlobsPath + "sha256:..%2Fnode.kit", http.StatusBadRequest},
		{"w1", link.Kubernetes, "GET " + exchange.ProgressPath, http.StatusForbidden},
		{"w1", link.Kubernetes, "GET " + exchange.StatusPath, http.StatusForbidden},
		{"w1", link.Kubernetes, handout("w1"), allowed},
		{"w1", link.Kubernetes, handout("w2"), http.StatusForbidden},
		{"w1", link.Kubernetes, handout("_values"), http.StatusForbidden},
		{"cp2", link.Kubernetes, handout("w1"), allowed},
		{"cp2", link.Kubernetes, handout("_values"), allowed},
		{"e1", link.Etcd, handout("e1"), allowed},
		{"e1", link.Etcd, "GET " + exchange.StatusPath, http.StatusForbidden},
		{"cp2", link.Etcd, handout("cp2"), http.StatusForbidden},
	} {
		if got := n.status(c.from, c.realm, c.request); got != c.want {
			t.Errorf("%s, %s: got %d, want %d", c.from, c.request, got, c.want)
		}
	}

	n.nodes["w2"].Name = "cp2"
	if got := n.status("w2", link.Kubernetes, handout("cp2")); got != http.StatusForbidden {
		t.Errorf("a control plane's kubelet got %d for that control plane's kit", got)
	}
	state := &n.nodes["cp1"].s.State
	state.Members = state.Members.Remove("w1")
	if got := n.status("w1", link.Kubernetes, "GET "+blob); got != http.StatusForbidden {
		t.Errorf("a removed node got %d", got)
	}
}

func TestOneNodeCannotTakeEveryTransfer(t *testing.T) {
	var limits transfers
	granted := 0
	for range maxTransfers {
		if limits.begin("w1") {
			granted++
		}
	}
	if granted != maxTransfersToANode || !limits.begin("w2") {
		t.Errorf("one node got %d, or another none", granted)
	}
	if limits.end("w1"); !limits.begin("w1") {
		t.Error("a transfer that ended still counts")
	}
}

func TestAPullThatIsRepeatedMendsADamagedLayer(t *testing.T) {
	n := newNetwork(t, 1)
	b := n.publish(1)
	n.put(b, make([]byte, b.Size), "w1")
	library := n.nodes["w1"].Library()
	pull := func() digest.Digest {
		content, err := library.Open(t.Context(), registry.Content{Digest: b.Digest, Size: b.Size})
		if err != nil {
			t.Fatal(err)
		}
		defer content.Close()
		data, _ := io.ReadAll(content)
		return digest.FromBytes(data)
	}
	if pull(); pull() != b.Digest {
		t.Error("the second pull got the damaged bytes too")
	}
}
