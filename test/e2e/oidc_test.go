//go:build e2e

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/pki"
)

const issuerURL = "https://127.0.0.1:8443"

const signIn = `apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
jwt:
  - issuer: {url: %q, audiences: [kubernetes], certificateAuthority: %q}
    claimMappings:
      username: {claim: sub, prefix: "oidc:"}
      groups: {claim: groups, prefix: "oidc:"}
`

// startIssuer serves an OIDC issuer's two documents on each control plane's loopback,
// and writes authn.yaml. It returns the name of a file with a token from that issuer.
func (w *world) startIssuer() (tokenFile string) {
	w.Helper()
	ca, err := pki.NewAuthority("issuer")
	w.must(err)
	server, err := ca.Issue(pki.Request{Name: "issuer", Hosts: []string{"127.0.0.1"}}, 24*time.Hour)
	w.must(err)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.must(err)
	modulus := base64.RawURLEncoding.EncodeToString(key.N.Bytes())
	for name, text := range map[string]string{
		"authn.yaml":        fmt.Sprintf(signIn, issuerURL, ca.Cert),
		"issuer/server.pem": string(server.Cert) + string(server.Key),
		"issuer/token":      w.signToken(key),
		"issuer/keys":       fmt.Sprintf(`{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, modulus),
		"issuer/.well-known/openid-configuration": fmt.Sprintf(
			`{"issuer": %q, "jwks_uri": %q}`, issuerURL, issuerURL+"/keys"),
	} {
		w.must(w.Write(name, text))
	}
	w.all("systemd-run --working-directory=/media/usb/issuer openssl s_server -quiet -WWW -accept 127.0.0.1:8443",
		planes...)
	return "issuer/token"
}

func (w *world) signToken(key *rsa.PrivateKey) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "aud": "kubernetes", "sub": "user-1", "groups": ["operators"], "exp": %d}`,
		issuerURL, time.Now().Add(24*time.Hour).Unix())
	signed := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	w.must(err)
	return signed + "." + encode(signature)
}
