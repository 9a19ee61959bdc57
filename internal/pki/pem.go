// Package pki makes and checks a cluster's keys and certificates, as PEM.
package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Pair is a certificate, with any chain after it, and its key.
type Pair struct{ Cert, Key []byte }

// Clean returns just the PEM blocks of a file, however an editor saved it.
func Clean(data []byte) []byte {
	var out []byte
	for _, b := range blocks(decodeText(data)) {
		out = append(out, pem.EncodeToMemory(b)...)
	}
	return out
}

// CheckBlocks refuses a file with a damaged PEM block, which Clean would skip.
func CheckBlocks(data []byte) error {
	text := decodeText(data)
	started := bytes.Count(text, []byte("-----BEGIN "))
	readable := len(blocks(text))
	if readable < started {
		return fmt.Errorf("only %d of its %d PEM blocks can be read; look for a lost line or line break", readable, started)
	}
	return nil
}

// WithoutPrivateKeys returns the PEM blocks in data that are not private keys.
func WithoutPrivateKeys(data []byte) []byte {
	var out []byte
	for _, b := range blocks(data) {
		if !strings.Contains(b.Type, "PRIVATE KEY") {
			out = append(out, pem.EncodeToMemory(b)...)
		}
	}
	return out
}

// decodeText returns a file as UTF-8. Files that were joined each bring a byte
// order mark, which would hide the BEGIN line that follows it.
func decodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return bytes.ReplaceAll(text, []byte("\ufeff"), []byte("\n"))
}

func blocks(text []byte) []*pem.Block {
	var all []*pem.Block
	for b, rest := pem.Decode(text); b != nil; b, rest = pem.Decode(rest) {
		all = append(all, b)
	}
	return all
}

// ParseCerts returns the one or more certificates in data.
func ParseCerts(data []byte) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for b, rest := pem.Decode(data); b != nil; b, rest = pem.Decode(rest) {
		if b.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(b.Bytes)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return certs, nil
}

// Pool returns the certificates in data as trust anchors.
func Pool(data []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(data)
	return pool
}

// Client returns a TLS configuration that trusts the CAs and presents the pair.
func Client(trust []byte, p Pair) (*tls.Config, error) {
	cert, err := p.parse()
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: Pool(trust), Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}, nil
}

func (p Pair) parse() (tls.Certificate, error) {
	cert, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return cert, fmt.Errorf("read a certificate and its key: %w", err)
	}
	return cert, nil
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func encodeKey(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func newKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// NewTokenKey returns the keys for service account tokens. They are RSA, as
// some token consumers accept nothing else.
func NewTokenKey() (private, public []byte, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, nil, err
	}
	private, err = encodeKey(key)
	return private, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// TokenPublic returns the public half of a key from NewTokenKey.
func TokenPublic(private []byte) ([]byte, error) {
	block, _ := pem.Decode(private)
	if block == nil {
		return nil, errors.New("read the token signing key: it holds no PEM block")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read the token signing key: %w", err)
	}
	signer, signs := key.(crypto.Signer)
	if !signs {
		return nil, errors.New("read the token signing key: it cannot sign")
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// Matches reports whether the certificate can be read, and belongs to the key.
func (p Pair) Matches() bool {
	_, err := p.parse()
	return err == nil
}
