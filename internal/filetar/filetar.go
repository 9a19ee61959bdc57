// Package filetar packs a few small files into a plain tar, and back.
package filetar

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

// MaxSize bounds the files of one tar together.
const MaxSize = 16 << 20

// Files are contents by name.
type Files map[string][]byte

// Pack writes the files in name order, readable by their owner alone.
func (f Files) Pack(w io.Writer) error {
	tw := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if err := tw.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(f[name])), ModTime: time.Unix(0, 0)}); err != nil {
			return err
		}
		if _, err := tw.Write(f[name]); err != nil {
			return err
		}
	}
	return tw.Close()
}

// Unpack reads every file of a tar into memory.
func Unpack(r io.Reader) (Files, error) {
	files := Files{}
	limited := &io.LimitedReader{R: r, N: MaxSize}
	for tr := tar.NewReader(limited); ; {
		h, err := tr.Next()
		if err == nil && h.Typeflag == tar.TypeReg {
			files[h.Name], err = io.ReadAll(io.LimitReader(tr, MaxSize))
		}
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil:
			return nil, fmt.Errorf("it is damaged or not a tar: %w", err)
		}
	}
}
