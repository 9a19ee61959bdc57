package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
)

const (
	// queueing is how long a node that is busy, or is fetching the blob itself, is worth waiting for.
	queueing = 5 * time.Minute
	// MaxPeers is how many addresses one answer may name.
	MaxPeers = 8
)

// supplier is a node that may have a blob.
type supplier struct {
	cluster.Node
	// parameter is one of the protocol's, or empty.
	parameter string
}

// search is the way of one blob through its suppliers.
type search struct {
	client *Client
	blob   archive.Blob
	queue  []supplier
	seen   map[string]bool
	causes []error
	// widened is true once it has asked the cluster for further nodes.
	widened bool
}

func (c *Client) search(b archive.Blob) *search {
	s := &search{client: c, blob: b, seen: map[string]bool{c.node.Address: true}}
	// All workers go to the same control plane for one blob, so that it knows who else has it.
	nodes := slices.Concat(c.planes(b.Digest.String()), c.node.Others(cluster.Etcd, cluster.Worker))
	s.queue = s.unseen(nodes)
	return s
}

func (s *search) unseen(nodes []cluster.Node) (suppliers []supplier) {
	for _, n := range nodes {
		if n.Address != "" && !s.seen[n.Address] && s.client.realm(n) != "" {
			s.seen[n.Address] = true
			suppliers = append(suppliers, supplier{Node: n})
		}
	}
	return suppliers
}

// referred returns the workers that a control plane's answer names.
func (s *search) referred(from supplier, resp *http.Response) []supplier {
	var nodes []cluster.Node
	for text := range strings.FieldsSeq(resp.Header.Get(PeersHeader)) {
		if _, err := netip.ParseAddr(text); err == nil && len(nodes) < MaxPeers && from.Has(cluster.ControlPlane) {
			nodes = append(nodes, cluster.Node{Name: text, Address: text, Roles: []cluster.Role{cluster.Worker}})
		}
	}
	return s.unseen(nodes)
}

// next returns the answer of the next supplier that has the blob.
func (s *search) next(ctx context.Context, method string) (cluster.Node, io.ReadCloser, error) {
	for ctx.Err() == nil && s.hasMore(ctx) {
		from := s.queue[0]
		s.queue = s.queue[1:]
		if body := s.try(ctx, method, from); body != nil {
			return from.Node, body, nil
		}
	}
	if ctx.Err() != nil {
		return cluster.Node{}, nil, context.Cause(ctx)
	}
	unavailable := fmt.Errorf("blob %.19s: %w", s.blob.Digest, bundles.ErrUnavailable)
	return cluster.Node{}, nil, errors.Join(append([]error{unavailable}, s.causes[:min(len(s.causes), MaxPeers)]...)...)
}

func (s *search) hasMore(ctx context.Context) bool {
	if len(s.queue) == 0 && !s.widened {
		s.widened = true
		s.queue = s.unseen(s.client.pool.Workers(ctx))
	}
	return len(s.queue) > 0
}

func (s *search) try(ctx context.Context, method string, from supplier) io.ReadCloser {
	resp, err := s.await(ctx, method, from)
	if err != nil {
		s.causes = append(s.causes, err)
		return nil
	}
	switch {
	case resp.StatusCode == http.StatusOK:
		return resp.Body
	case resp.StatusCode == http.StatusMultipleChoices && from.parameter == "":
		peers := s.referred(from, resp)
		for i := range peers {
			peers[i].parameter = WaitParameter
		}
		s.queue = slices.Concat(peers, []supplier{{from.Node, InsistParameter}}, s.queue)
	case resp.StatusCode == http.StatusNotFound:
		s.queue = append(s.queue, s.referred(from, resp)...)
	default:
		s.causes = append(s.causes, refusal(from.Node, resp))
	}
	_ = resp.Body.Close()
	return nil
}

// await asks again for as long as a supplier says that it will soon be able to send.
func (s *search) await(ctx context.Context, method string, from supplier) (*http.Response, error) {
	path := BlobsPath + s.blob.Digest.String() + "?" + from.parameter
	for start := time.Now(); ; {
		resp, err := s.client.ask(ctx, method, from.Node, path, patience)
		if err != nil || resp.StatusCode != http.StatusServiceUnavailable || time.Since(start) > queueing {
			return resp, err
		}
		_ = resp.Body.Close()
		if !parallel.Sleep(ctx, 250*time.Millisecond) {
			return nil, context.Cause(ctx)
		}
	}
}

// Has reports whether any other node holds a blob.
func (c *Client) Has(ctx context.Context, b archive.Blob) bool {
	_, body, err := c.search(b).next(ctx, http.MethodHead)
	if err != nil {
		return false
	}
	_ = body.Close()
	return true
}

// Open streams a blob from the first node that has it, and fails before io.EOF unless its bytes are right.
func (c *Client) Open(ctx context.Context, b archive.Blob) (io.ReadCloser, error) {
	from, body, err := c.search(b).next(ctx, http.MethodGet)
	if err != nil {
		return nil, err
	}
	return &received{ReadCloser: blob.Verify(body, b.Digest, b.Size), from: from.Name}, nil
}

// Fetch gives keep a blob from one node after another, until one's bytes were right.
func (c *Client) Fetch(ctx context.Context, b archive.Blob, keep func(io.Reader) error) error {
	s := c.search(b)
	for {
		from, body, err := s.next(ctx, http.MethodGet)
		if err != nil {
			return err
		}
		content := &received{ReadCloser: blob.Verify(body, b.Digest, b.Size), from: from.Name}
		err = keep(content)
		_ = content.Close()
		if content.fault == nil || ctx.Err() != nil { // Any failure is this node's own, such as a full disk.
			return err
		}
		c.out.Linef("note: %v; trying another node", content.fault)
		s.causes = append(s.causes, content.fault)
	}
}

// received tells a supplier's faults from those of whoever reads.
type received struct {
	io.ReadCloser
	from  string
	fault error
}

func (r *received) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err == nil || err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		return n, err
	}
	r.fault = fmt.Errorf("%s did not send the right bytes: %w", r.from, err)
	return n, r.fault
}
