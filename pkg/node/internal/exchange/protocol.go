// Package exchange asks other nodes' bundle services. Every request only reads. Package service answers them.
package exchange

import (
	"github.com/opencontainers/go-digest"
)

// The paths. A digest or an owner follows those that end in a slash.
const (
	BlobsPath      = "/v1/blobs/"
	SignaturesPath = "/v1/signatures/"
	CatalogPath    = "/v1/catalog"
	OrdersPath     = "/v1/orders"
	HandoutsPath   = "/v1/handouts/"
	ProgressPath   = "/v1/progress"
	StatusPath     = "/v1/status"
)

const (
	// PeersHeader lists addresses to ask for a blob: with 300 in place of the control plane, with 404 after it.
	PeersHeader = "Kubeferry-Peers"
	// InsistParameter asks a control plane for the blob itself, as its peers have failed.
	InsistParameter = "insist"
	// WaitParameter asks a worker for 503 while it is fetching the blob itself. Only
	// a referral allows it, as two nodes that ask around could wait for each other.
	WaitParameter = "wait"
	// RemovedHeader comes with the refusal of a node that was taken out of the cluster.
	RemovedHeader = "Kubeferry-Removed"
)

// Catalog lists a control plane's bundles by their roots.
type Catalog struct {
	Installed  bool          `json:"installed"`
	Kubernetes digest.Digest `json:"kubernetes"`
	// Target is the bundle of an unfinished upgrade, and Offered that of an order.
	Target       digest.Digest `json:"target,omitempty"`
	Offered      digest.Digest `json:"offered,omitempty"`
	Applications []Application `json:"applications,omitempty"`
}

// Application is an application-only bundle.
type Application struct {
	Name  string        `json:"name"`
	Root  digest.Digest `json:"root"`
	OnUse bool          `json:"onUse,omitempty"`
}

// Roots lists them all, the newest first.
func (c Catalog) Roots() (roots []digest.Digest) {
	for _, root := range []digest.Digest{c.Offered, c.Target, c.Kubernetes} {
		if root != "" {
			roots = append(roots, root)
		}
	}
	for _, a := range c.Applications {
		roots = append(roots, a.Root)
	}
	return roots
}
