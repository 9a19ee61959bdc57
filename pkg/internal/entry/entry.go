// Package entry reads the programs and files of a bundle, which it stores compressed.
package entry

import (
	"context"
	"errors"
	"io"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/unpack"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// Open streams a bundle's file as it is installed, and fails before io.EOF unless its bytes are right.
func Open(ctx context.Context, b *archive.Bundle, e archive.Entry) (io.ReadCloser, error) {
	stored, err := b.Open(ctx, e.Stored)
	if err != nil || e.Stored == e.Content {
		return stored, err
	}
	plain, err := unpack.Zstd(stored)
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	return layered{blob.Verify(plain, e.Content.Digest, e.Content.Size), stored}, nil
}

type layered struct {
	io.ReadCloser
	below io.Closer
}

func (l layered) Close() error { return errors.Join(l.ReadCloser.Close(), l.below.Close()) }
