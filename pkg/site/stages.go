package site

import (
	"slices"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// advance moves the CAs to the next stage.
func (s *secrets) advance(c *cluster.Cluster) error {
	s.Site.Epoch++
	s.Site.Generation++
	switch s.Site.Stage() {
	case kit.TrustBoth:
		s.Site.Rotation = ""
		return s.eachAuthority(c, s.trustBoth)
	case kit.Reissue:
		return s.eachAuthority(c, s.reissue)
	}
	for _, name := range kit.Authorities() {
		ca := s.authority(name)
		s.setAuthority(name, pki.Authority{Cert: ca.Signer(), Key: ca.Key})
	}
	return nil
}

func (s *secrets) eachAuthority(c *cluster.Cluster, change func(*cluster.Cluster, string) error) error {
	for _, name := range kit.Authorities() {
		if err := change(c, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *secrets) trustBoth(c *cluster.Cluster, name string) error {
	next, err := s.nextAuthority(c, name)
	if err != nil {
		return err
	}
	now := s.authority(name)
	s.setAuthority(waiting(name), next)
	s.setAuthority(name, pki.Authority{Cert: slices.Concat(now.Cert, next.Cert), Key: now.Key})
	return nil
}

// reissue lets the CA of stage 1 sign. If that one cannot, the old CA goes on
// signing and stage 3 drops the new one. A third CA would not be safe: nodes
// report only their stage, so nothing would show which of them trust it.
func (s *secrets) reissue(c *cluster.Cluster, name string) error {
	next, err := s.trustedSuccessor(c, name)
	if err != nil {
		return err
	}
	if canSign(next) {
		trusted := slices.Concat(next.Cert, s.authority(name).Signer())
		s.retire(name)
		s.setAuthority(name, pki.Authority{Cert: trusted, Key: next.Key})
	} else {
		s.retire(waiting(name))
		s.Site.Rotation = kit.KeptCAs
	}
	s.removeAuthority(waiting(name))
	return nil
}

// trustedSuccessor returns the CA that stage 1 added. Its key is in no kit, so
// a recovered folder has it only if the cluster file names it again.
func (s *secrets) trustedSuccessor(c *cluster.Cluster, name string) (pki.Authority, error) {
	next := s.authority(waiting(name))
	own := ownAuthority(c, name)
	if len(next.Key) == 0 && own.Cert != "" && s.trusts(name, own.Cert) {
		return s.nextAuthority(c, name)
	}
	return next, nil
}

// replaceExpired goes straight to the end of a rotation. The stages keep a
// cluster serving, and one whose CA has expired has already stopped.
func (s *secrets) replaceExpired(c *cluster.Cluster) error {
	s.Site.Epoch += stages - s.Site.Stage()
	s.Site.Generation++
	s.Site.Rotation = kit.ReplacedExpired
	return s.eachAuthority(c, s.replace)
}

// replace makes a new CA the only trusted one. It takes the one that the
// cluster file names, or else one that was waiting, which may be the site's own.
func (s *secrets) replace(c *cluster.Cluster, name string) error {
	next := s.authority(waiting(name))
	if ownAuthority(c, name).Cert != "" || !canSign(next) {
		var err error
		next, err = s.nextAuthority(c, name)
		if err != nil {
			return err
		}
		s.retire(waiting(name))
	}
	s.removeAuthority(waiting(name))
	s.retire(name)
	s.setAuthority(name, next)
	return nil
}
