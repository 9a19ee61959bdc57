// Package signing reads, writes and uses ECDSA P-256 keys, in the forms that
// cosign and openssl use. It needs no network.
package signing

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile reads a key file, and no more of another file than a key could be.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // Callers name the file.
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 64<<10))
}

// block returns a file's key, passing over the parameters that openssl puts first.
func block(data []byte) (*pem.Block, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	for b, rest := pem.Decode(bytes.TrimSpace(text)); b != nil; b, rest = pem.Decode(rest) {
		if b.Type != "EC PARAMETERS" {
			return b, nil
		}
	}
	return nil, errors.New("it is not a PEM key, which starts with a -----BEGIN line")
}

// ParsePublic reads a PEM public key.
func ParsePublic(pem []byte) (*ecdsa.PublicKey, error) {
	b, err := block(pem)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(b.Type, "PRIVATE KEY") {
		return nil, errors.New("it is a private key; give the public one, NAME.pub")
	}
	parsed, err := x509.ParsePKIXPublicKey(b.Bytes)
	if err != nil {
		return nil, fmt.Errorf("its %s block is not a readable public key", b.Type)
	}
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, errCurve
	}
	return key, nil
}

var errCurve = errors.New("it is not an ECDSA P-256 key; make one with `bundle keygen`")

// Fingerprint names a public key in messages: the start of its DER form's SHA-256.
func Fingerprint(key *ecdsa.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // Every key here is P-256.
	return fmt.Sprintf("%.8x", sha256.Sum256(der))
}

// Sign returns the ASN.1 signature of data's SHA-256. It follows RFC 6979, so
// a signed build is as reproducible as an unsigned one.
func Sign(key *ecdsa.PrivateKey, data []byte) ([]byte, error) {
	sum := sha256.Sum256(data)
	return key.Sign(nil, sum[:], crypto.SHA256)
}

// Verify checks a signature that Sign made.
func Verify(key *ecdsa.PublicKey, data, signature []byte) bool {
	sum := sha256.Sum256(data)
	return ecdsa.VerifyASN1(key, sum[:], signature)
}
