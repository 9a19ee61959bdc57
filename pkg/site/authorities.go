package site

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// waiting names the CA that stage 1 of a rotation made, and that signs from stage 2.
func waiting(name string) string { return "next/" + name }

// retire keeps a copy of a CA that is about to be replaced. No kit gets it,
// but a node or a backup from before the rotation may still need its key.
func (s *secrets) retire(name string) {
	ca := s.authority(name)
	if len(ca.Key) == 0 {
		return
	}
	retired := fmt.Sprintf("retired/%.8x/%s", sha256.Sum256(ca.Signer()), name)
	s.setAuthority(retired, pki.Authority{Cert: ca.Signer(), Key: ca.Key})
}

func (s *secrets) removeAuthority(name string) {
	delete(s.files, name+".crt")
	delete(s.files, name+".key")
}

// canSign reports whether a CA has its key and has not expired.
func canSign(ca pki.Authority) bool { return len(ca.Key) > 0 && !time.Now().After(ca.Expires()) }

// trusts reports whether the kits trust a certificate as the named CA.
func (s *secrets) trusts(name, cert string) bool {
	return bytes.Contains(s.authority(name).Cert, pki.Authority{Cert: []byte(cert)}.Signer())
}

// checkAuthorities refuses a cluster file that names CAs the site does not have.
func (s *secrets) checkAuthorities(c *cluster.Cluster) error {
	for _, name := range kit.Authorities() {
		if !s.trusts(name, ownAuthority(c, name).Cert) {
			return fmt.Errorf("certificates.authorities names another %s than this site has; "+
				"change CAs with `nodeinstall certs rotate-ca --site DIR --cluster FILE`", name)
		}
	}
	return nil
}

// checkExpiry refuses a site in dir that can issue no kit.
func (s *secrets) checkExpiry(dir string) error {
	for _, name := range kit.Authorities() {
		expires := s.authority(name).Expires()
		if time.Now().After(expires) {
			return fmt.Errorf("the site's %s.crt expired on %s, and this host's date is %s\n"+
				"if that date is right, replace the CAs with `%s`",
				name, expires.UTC().Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly), CARotation.Command(dir, stages))
		}
	}
	return nil
}

func (s *secrets) expired() bool { return s.checkExpiry("") != nil }
