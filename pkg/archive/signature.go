package archive

import (
	"crypto/ecdsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/signing"
)

const (
	annotationSignature = "io.kubeferry.signature"
	annotationKey       = "io.kubeferry.key"
)

// signature is a manifest whose subject is the root. It is outside the root,
// so signing does not change a bundle's digest.
type signature struct {
	manifest []byte
	value    []byte
	key      string // a fingerprint: a hint for messages, never trusted
}

// Sign replaces the bundle's signature. Write then signs the checksum file too.
func (b *Bundle) Sign(key *ecdsa.PrivateKey) error {
	value, err := signing.Sign(key, b.root)
	if err != nil {
		return err
	}
	m := artifact(typeSignature, []ocispec.Descriptor{emptyBlob().as(ocispec.MediaTypeEmptyJSON)})
	m.Subject = new(blobOf(b.root).as(ocispec.MediaTypeImageManifest))
	m.Annotations = map[string]string{
		annotationSignature: base64.StdEncoding.EncodeToString(value),
		annotationKey:       signing.Fingerprint(&key.PublicKey),
	}
	b.key = key
	return b.attach(encode(m))
}

func (b *Bundle) attach(manifest []byte) error {
	var m ocispec.Manifest
	err := json.Unmarshal(manifest, &m)
	value, decodeErr := base64.StdEncoding.DecodeString(m.Annotations[annotationSignature])
	if err != nil || decodeErr != nil || m.ArtifactType != typeSignature {
		return errors.New("its signature manifest is malformed")
	}
	b.keep(manifest)
	b.signature = &signature{manifest, value, m.Annotations[annotationKey]}
	return nil
}

// Signature returns the signature manifest, or nil.
func (b *Bundle) Signature() []byte {
	if !b.Signed() {
		return nil
	}
	return b.signature.manifest
}

// SetSignature gives a loaded bundle what Signature returned. Only CheckSignature says whether it fits.
func (b *Bundle) SetSignature(manifest []byte) error {
	if b.signature = nil; manifest == nil {
		return nil
	}
	return b.attach(manifest)
}

// Signed reports whether the bundle has a signature. Only CheckSignature says whose.
func (b *Bundle) Signed() bool { return b.signature != nil }

// CheckSignature succeeds if one of the PEM public keys signed the bundle's
// root, which pins every other byte.
func (b *Bundle) CheckSignature(keys ...string) error {
	var trusted []string
	valid := false
	for i, text := range keys {
		key, err := signing.ParsePublic([]byte(text))
		if err != nil {
			return fmt.Errorf("read public key %d: %w", i+1, err)
		}
		trusted = append(trusted, signing.Fingerprint(key))
		valid = valid || b.Signed() && signing.Verify(key, b.root, b.signature.value)
	}
	switch {
	case valid:
		return nil
	case !b.Signed():
		return fmt.Errorf("bundle %s is not signed; sign it with `bundle sign`, or build it with --key", b.Contents.Name)
	}
	return fmt.Errorf("bundle %s is signed by another key, or was changed after signing: its signature names the key %.16q, and the trusted keys are [%s]",
		b.Contents.Name, b.signature.key, strings.Join(trusted, ", "))
}
