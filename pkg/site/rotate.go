package site

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// RotateCA moves a site folder to the next stage of replacing its CAs, and
// rewrites the kits. The stages are: trust both, reissue, drop the old. Every
// node must take its new kit before the next stage. c may name the site's own
// new CAs; if it is nil, the cluster stays as it is and the CAs are generated.
func RotateCA(ctx context.Context, c *cluster.Cluster, opts Options) (*Result, error) {
	current, err := Cluster(opts)
	if err != nil {
		return nil, err
	}
	if c == nil {
		c = current
	}
	return update(ctx, c, opts, func(s *secrets) error {
		s.Site.Epoch++
		s.Site.Generation++
		for _, name := range kit.Authorities() {
			if err := s.advance(c, name); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *secrets) advance(c *cluster.Cluster, name string) error {
	now, waiting := s.authority(name), "next/"+name
	switch s.Site.Stage() {
	case kit.TrustBoth:
		next, err := s.nextAuthority(c, name)
		if err != nil {
			return err
		}
		s.setAuthority(waiting, next)
		s.setAuthority(name, pki.Authority{Cert: slices.Concat(now.Cert, next.Cert), Key: now.Key})
	case kit.Reissue:
		next := s.authority(waiting)
		s.setAuthority(name, pki.Authority{Cert: slices.Concat(next.Cert, now.Signer()), Key: next.Key})
		delete(s.files, waiting+".crt")
		delete(s.files, waiting+".key")
	case kit.Settled:
		s.setAuthority(name, pki.Authority{Cert: now.Signer(), Key: now.Key})
	}
	return nil
}

// checkAuthorities refuses a cluster file that names CAs the site does not have.
func (s *secrets) checkAuthorities(c *cluster.Cluster) error {
	for _, name := range kit.Authorities() {
		own := pki.Authority{Cert: []byte(ownAuthority(c, name).Cert)}
		if !bytes.Contains(s.authority(name).Cert, own.Signer()) {
			return fmt.Errorf("certificates.authorities names another %s than this site has; change CAs with `nodeinstall certs rotate-ca --site DIR --cluster FILE`", name)
		}
	}
	return nil
}
