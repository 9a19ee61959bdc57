//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

// writeCA writes NAME.crt and NAME.key.
func (w *world) writeCA(name string, life time.Duration) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(life),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.must(err)
	packed, err := x509.MarshalECPrivateKey(key)
	w.must(err)
	w.must(w.Write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))))
	w.must(w.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: packed}))))
}

func TestAnExpiredCAIsReplaced(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.boot(four)
	w.writeCA("brief", 4*time.Minute) // The install must end first, also on a slow machine.
	w.site(rig.ClusterFile(four...) + "certificates: {authorities: {kubernetes: {cert: brief.crt, key: brief.key}}}\n")
	w.all(rig.Up)
	w.sh("cp1", "kubectl create configmap before")
	w.until("cp1", "nodeinstall certs check | grep '^ca .*expired'")
	w.refuses("cp1", "nodeinstall certs renew", "CA has expired", "certs rotate-ca --site SITE --stage 3")

	replace := w.doc("nodeinstall certs rotate-ca --site site --stage 3")
	w.printsAsRunbook(w.desk(replace), "An expired CA", 1)
	w.desk(replace)
	take := w.doc("sudo nodeinstall certs rotate-ca --kit site/kits")
	w.printsAsRunbook(w.sh("cp1", take), "An expired CA", 2)
	w.all(take, "cp2", "cp3", "w1")
	w.all(take)
	w.sh("cp1", "kubectl get configmap before")
	w.check("cp1", 4)
	w.healthy()
}
