package bundler

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/signing"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// Destination says where and how to write an archive.
type Destination struct {
	Output string
	// PartSize, if set, splits the archive into OUTPUT.001, OUTPUT.002 and so on.
	PartSize int64
	// Key is the file of a private key to sign with, and Password opens it if it is encrypted.
	Key      string
	Password []byte
}

// Written describes an archive that was written.
type Written struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
	Files  []string      `json:"files"`
}

// Save writes an open bundle to disk, verifying it on the way. That is how a
// bundle is pulled, split, joined or signed. Progress may be nil.
func Save(ctx context.Context, b *archive.Bundle, to Destination, progress io.Writer) (*Written, error) {
	key, err := to.key()
	if err != nil {
		return nil, err
	}
	return to.write(ctx, b, key, progress)
}

// key returns nil if there is to be no signing.
func (d Destination) key() (*ecdsa.PrivateKey, error) {
	if d.Key == "" {
		return nil, nil
	}
	if sameFile(d.Key, d.Output) {
		return nil, fmt.Errorf("%s is the key; choose another name for the archive", d.Output)
	}
	data, err := signing.ReadFile(d.Key)
	var key *ecdsa.PrivateKey
	if err == nil {
		key, err = signing.ParsePrivate(data, d.Password)
	}
	if err != nil {
		return nil, fmt.Errorf("read key %s: %w", d.Key, err)
	}
	return key, nil
}

func (d Destination) write(ctx context.Context, b *archive.Bundle, key *ecdsa.PrivateKey, progress io.Writer) (*Written, error) {
	if key != nil {
		if err := b.Sign(key); err != nil {
			return nil, err
		}
	}
	files, err := b.Write(ctx, d.Output, archive.WriteOptions{PartSize: d.PartSize, Progress: progress})
	if err != nil {
		return nil, err
	}
	return &Written{Digest: b.Digest(), Size: b.Size(), Files: files}, nil
}
