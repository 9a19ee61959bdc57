package site

import (
	"fmt"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// CheckAuthorities tries the site's own CAs on each kind of certificate that the
// nodes need. A company's intermediate CA is often limited to some names or uses.
func CheckAuthorities(c *cluster.Cluster) error {
	// A worker's certificate is of the same kind as a control plane's kubelet has.
	nodes := c.With(cluster.Etcd, cluster.ControlPlane)
	if c.Profile == cluster.CIS { // The API servers then verify each worker's name and address.
		nodes = c.Nodes
	}
	for _, n := range nodes {
		for _, leaf := range kit.Leaves(c, n) {
			own := ownAuthority(c, leaf.Authority)
			if own.Cert == "" {
				continue
			}
			ca := pki.Authority{Cert: []byte(own.Cert), Key: []byte(own.Key)}
			if err := ca.MayIssue(leaf.Request); err != nil {
				return fmt.Errorf("certificates.authorities: a CA may not issue %s.crt for %s: %w; "+
					"ask for a CA without that limit, or leave it out to have one generated", leaf.Name, n.Name, err)
			}
		}
	}
	return nil
}
