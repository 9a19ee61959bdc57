package pki

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
)

// TokenKeyID returns the name that Kubernetes gives a token signing key in the tokens that it signs.
func TokenKeyID(private []byte) (string, error) {
	public, err := TokenPublic(private)
	if err != nil {
		return "", err
	}
	block, _ := pem.Decode(public)
	sum := sha256.Sum256(block.Bytes)
	return base64.RawURLEncoding.EncodeToString(sum[:]), nil
}

// SignerOf returns the ID of the key that a token says it was signed with, or "". It verifies nothing.
func SignerOf(token []byte) string {
	encoded, _, _ := bytes.Cut(token, []byte("."))
	text, err := base64.RawURLEncoding.AppendDecode(nil, encoded)
	var header struct {
		KeyID string `json:"kid"`
	}
	if err != nil || json.Unmarshal(text, &header) != nil {
		return ""
	}
	return header.KeyID
}
