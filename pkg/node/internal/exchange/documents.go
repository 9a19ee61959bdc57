package exchange

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
)

const (
	maxDocument = 16 << 20
	// maxProgress bounds what a worker can have a control plane read every few seconds.
	maxProgress = 256 << 10
	// brief is the wait for an answer that takes no work, and thorough that for `status`, which hashes a whole node.
	brief    = 5 * time.Second
	thorough = 10 * time.Minute
)

var errNotFound = errors.New("does not have it")

// document reads a small answer from one node, which must prove its name, and its role if it is a control plane.
func (c *Client) document(
	ctx context.Context, from cluster.Node, path string, wait time.Duration, limit int64,
) ([]byte, error) {
	resp, err := c.ask(ctx, http.MethodGet, from, path, wait)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	peer, err := link.Identify(c.realm(from), resp.TLS)
	switch {
	case err != nil:
		return nil, err
	case peer.Name != from.Name || from.Has(cluster.ControlPlane) && !peer.Signs:
		return nil, fmt.Errorf("the host at %s has the certificate of %s, not that of %s",
			from.Address, peer.Name, from.Name)
	case resp.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s %w", from.Name, errNotFound)
	case resp.StatusCode != http.StatusOK:
		return nil, refusal(from, resp)
	}
	return fetch.ReadAll(resp.Body, limit)
}

// planes lists the other control planes. Each key starts at another one, which spreads the load.
func (c *Client) planes(key string) []cluster.Node {
	planes := c.node.Others(cluster.ControlPlane)
	if len(planes) == 0 {
		return nil
	}
	start := 0
	for _, b := range []byte(key) {
		start = (start + int(b)) % len(planes)
	}
	return slices.Concat(planes[start:], planes[:start])
}

// fromAPlane returns the first answer that accept takes.
func (c *Client) fromAPlane(ctx context.Context, path string, accept func([]byte) error) error {
	causes := []error{bundles.ErrUnavailable}
	for _, plane := range c.planes(c.node.Name) {
		data, err := c.document(ctx, plane, path, brief, maxDocument)
		if err == nil {
			err = accept(data)
		}
		if err == nil {
			return nil
		}
		causes = append(causes, err)
	}
	return errors.Join(causes...)
}

var errInstalling = errors.New("its own install has not finished")

// Catalog returns that of another control plane, and prefers one whose install has finished.
func (c *Client) Catalog(ctx context.Context) (best Catalog, err error) {
	err = c.fromAPlane(ctx, CatalogPath, func(data []byte) error {
		var catalog Catalog
		if err := json.Unmarshal(data, &catalog); err != nil {
			return err
		}
		if catalog.Kubernetes == "" || slices.ContainsFunc(catalog.Roots(), malformed) {
			return errors.New("a control plane's list of bundles is malformed")
		}
		if best = catalog; !catalog.Installed {
			return errInstalling
		}
		return nil
	})
	if best.Kubernetes != "" {
		return best, nil
	}
	return best, err
}

func malformed(d digest.Digest) bool { return !blob.Valid(d) }

// Assignments returns this node's.
func (c *Client) Assignments(ctx context.Context) (all orders.Assignments, err error) {
	err = c.fromAPlane(ctx, OrdersPath, func(data []byte) error {
		all = orders.Assignments{}
		return errors.Join(json.Unmarshal(data, &all), orders.CheckFormat("the cluster's orders", all.Format))
	})
	return all, err
}

// Handout returns a kit, or the site's values.
func (c *Client) Handout(ctx context.Context, owner string, d digest.Digest) (handout []byte, err error) {
	err = c.fromAPlane(ctx, HandoutsPath+owner+"/"+d.String(), func(data []byte) error {
		if digest.FromBytes(data) != d {
			return errors.New("a control plane's copy is damaged")
		}
		handout = data
		return nil
	})
	return handout, err
}

// Signatures returns the control planes' signature manifests of a bundle, and says if any gave no answer.
func (c *Client) Signatures(ctx context.Context, root digest.Digest) (signatures [][]byte, _ error) {
	var causes []error
	for _, plane := range c.planes(c.node.Name) {
		data, err := c.document(ctx, plane, SignaturesPath+root.String(), brief, maxDocument)
		if err == nil {
			signatures = append(signatures, data)
		} else if !errors.Is(err, errNotFound) {
			causes = append(causes, err)
		}
	}
	if len(causes) > 0 && len(signatures) == 0 {
		return nil, fmt.Errorf("fetch the bundle's signature: %w\n%w", bundles.ErrUnavailable, errors.Join(causes...))
	}
	return signatures, nil
}

// Progress asks a node how far it is with its orders.
func (c *Client) Progress(ctx context.Context, n cluster.Node) (p orders.Progress, err error) {
	data, err := c.document(ctx, n, ProgressPath, brief, maxProgress)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, fmt.Errorf("read the answer of %s: %w", n.Name, err)
	}
	p.Line = Clip(p.Line)
	for subject, outcome := range p.Latest {
		outcome.Error = Clip(outcome.Error)
		p.Latest[subject] = outcome
	}
	return p, nil
}

// Clip makes a node's text printable, and short enough for the cluster's record. The advice is at its end.
func Clip(text string) string {
	const half = 1000
	runes := []rune(Printable(text))
	if len(runes) <= 2*half {
		return string(runes)
	}
	return string(runes[:half]) + " … " + string(runes[len(runes)-half:])
}

// Status returns what `status --json` prints on a node.
func (c *Client) Status(ctx context.Context, n cluster.Node) ([]byte, error) {
	return c.document(ctx, n, StatusPath, thorough, maxDocument)
}
