package signing

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"
)

const cosignType = "ENCRYPTED SIGSTORE PRIVATE KEY"

// ErrPassword says that an encrypted key did not open.
var ErrPassword = errors.New("it is encrypted, and the password is missing or wrong; set COSIGN_PASSWORD")

// Generate returns a new pair of PEM keys. With a password, the private one is
// encrypted as cosign's are.
func Generate(password []byte) (private, public []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	secret, open := &pem.Block{Type: "PRIVATE KEY"}, &pem.Block{Type: "PUBLIC KEY"}
	if open.Bytes, err = x509.MarshalPKIXPublicKey(&key.PublicKey); err != nil {
		return nil, nil, err
	}
	secret.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
	if err == nil && len(password) > 0 {
		secret.Type = cosignType
		secret.Bytes, err = encrypted.Encrypt(secret.Bytes, password)
	}
	return pem.EncodeToMemory(secret), pem.EncodeToMemory(open), err
}

// ParsePrivate reads a PEM private key: PKCS #8, SEC 1 or cosign's encrypted form.
func ParsePrivate(data, password []byte) (*ecdsa.PrivateKey, error) {
	b, err := block(data)
	if err != nil {
		return nil, err
	}
	var parsed any
	switch b.Type {
	case cosignType, "ENCRYPTED COSIGN PRIVATE KEY":
		if b.Bytes, err = encrypted.Decrypt(b.Bytes, password); err != nil {
			return nil, ErrPassword
		}
		fallthrough
	case "PRIVATE KEY":
		parsed, err = x509.ParsePKCS8PrivateKey(b.Bytes)
	case "EC PRIVATE KEY":
		parsed, err = x509.ParseECPrivateKey(b.Bytes)
	case "PUBLIC KEY":
		return nil, errors.New("it is a public key; give the private one, NAME.key")
	default:
		return nil, fmt.Errorf("its type %s is not supported; use a key from `bundle keygen` or `cosign generate-key-pair`", b.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("its %s block is not a readable private key", b.Type)
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, errCurve
	}
	return key, nil
}
