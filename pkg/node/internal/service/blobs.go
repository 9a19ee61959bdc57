package service

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
)

// The limits on transfers. docs/security.md states them.
const (
	maxTransfers        = 32
	maxTransfersToANode = 8
	// stall is how long a caller may leave what was sent unread.
	stall = time.Minute
)

// small is the size up to which a referral would cost about as much as the blob.
const small = 64 << 10

func (v *Service) blob(r request) {
	store := r.s.Bundles.Store
	expected := store.Expected(r.digest) // Asked first, so that a blob which arrives just now is not missed.
	size, has := store.Size(r.digest)
	switch {
	case !has && expected && r.URL.Query().Has(exchange.WaitParameter):
		r.fail(http.StatusServiceUnavailable, errors.New("it is fetching that blob itself"))
		return
	case !has:
		r.refer(http.StatusNotFound, v.otherHolders(r))
		return
	case r.Method == http.MethodHead:
		return
	}
	if r.isSpared(size) {
		if peers := v.recipients.add(r.digest, r.address()); len(peers) > 0 {
			r.refer(http.StatusMultipleChoices, peers)
			return
		}
	}
	v.transfer(r, size)
}

// isSpared reports whether a control plane should leave a transfer to the workers that have the blob already.
func (r request) isSpared(size int64) bool {
	return r.s.Kit.Node.Has(cluster.ControlPlane) && !r.caller.Signs && size > small &&
		!r.URL.Query().Has(exchange.InsistParameter)
}

func (r request) address() string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return address
}

func (r request) refer(status int, addresses []string) {
	r.w.Header().Set(exchange.PeersHeader, strings.Join(addresses, " "))
	r.w.WriteHeader(status)
}

// otherHolders names some workers, since a worker's kit lists none.
func (v *Service) otherHolders(r request) (addresses []string) {
	addresses = v.recipients.of(r.digest)
	for _, n := range r.s.Node().Others(cluster.Worker) {
		if !n.Has(cluster.ControlPlane) && !slices.Contains(addresses, n.Address) {
			addresses = append(addresses, n.Address)
		}
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == r.address() })
	if len(addresses) > exchange.MaxPeers {
		rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	}
	return addresses[:min(len(addresses), exchange.MaxPeers)]
}

// transfer does not hash what it sends. The caller does, and goes to another node if it is wrong.
func (v *Service) transfer(r request, size int64) {
	if !v.transfers.begin(r.caller.Name) {
		r.fail(http.StatusServiceUnavailable, errors.New("it is at its limit of transfers"))
		return
	}
	defer v.transfers.end(r.caller.Name)
	content, err := r.s.Bundles.Store.OpenUnchecked(r.digest)
	if err != nil {
		r.fail(http.StatusInternalServerError, err)
		return
	}
	defer content.Close()
	r.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = blob.Copy(r.Context(), pacedWriter{r.w}, content)
}

// pacedWriter fails if the caller stops reading.
type pacedWriter struct{ http.ResponseWriter }

func (w pacedWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stall))
	return w.ResponseWriter.Write(p)
}

// transfers counts those under way.
type transfers struct {
	mu     sync.Mutex
	total  int
	byNode map[string]int
}

func (t *transfers) begin(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total >= maxTransfers || t.byNode[node] >= maxTransfersToANode {
		return false
	}
	if t.byNode == nil {
		t.byNode = map[string]int{}
	}
	t.total++
	t.byNode[node]++
	return true
}

func (t *transfers) end(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total--
	if t.byNode[node]--; t.byNode[node] == 0 {
		delete(t.byNode, node)
	}
}

// recipients lists, for each blob, the workers that have asked for it, in order. They form a binary tree:
// only the first gets the blob from the control plane, and each passes it on to two. A worker is
// only ever sent to earlier ones, so no two wait for each other.
type recipients struct {
	mu     sync.Mutex
	byBlob map[digest.Digest][]string
}

// maxBlobs bounds the memory of a service that runs for years. Forgetting costs one more copy of each blob.
const maxBlobs = 4096

func (r *recipients) of(d digest.Digest) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.byBlob[d])
}

// add returns the workers that one should ask first.
func (r *recipients) add(d digest.Digest, address string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byBlob == nil || len(r.byBlob) > maxBlobs {
		r.byBlob = map[digest.Digest][]string{}
	}
	if !slices.Contains(r.byBlob[d], address) {
		r.byBlob[d] = append(r.byBlob[d], address)
	}
	all := r.byBlob[d]
	place := slices.Index(all, address)
	if place == 0 {
		return nil
	}
	parent := (place - 1) / 2
	return []string{all[parent], all[place-1], all[max(0, parent-1)/2]}
}
