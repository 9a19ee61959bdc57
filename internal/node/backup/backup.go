// Package backup is the format of an etcd backup: a tar of a header, the kit of
// the node that took it and the snapshot, in that order.
package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/filetar"
)

const (
	format       = 1
	headerFile   = "backup.json"
	kitFile      = "node.kit"
	snapshotFile = "snapshot.db"
)

// Begins reports whether some bytes are the start of a backup, and not of another tar such as a kit.
func Begins(start []byte) bool {
	first, err := tar.NewReader(bytes.NewReader(start)).Next()
	return err == nil && first.Name == headerFile
}

// Header describes a backup.
type Header struct {
	Format     int       `json:"format"`
	Cluster    string    `json:"cluster"`
	Site       string    `json:"site"`
	Node       string    `json:"node"`
	Taken      time.Time `json:"taken"`
	Kubernetes string    `json:"kubernetes"`
	Etcd       string    `json:"etcd"`
	Revision   int64     `json:"revision"`
	// Snapshot is the digest of the snapshot.
	Snapshot digest.Digest `json:"snapshot"`
}

// Write writes a backup of a snapshot.
func Write(ctx context.Context, w io.Writer, h Header, kit []byte, snapshot io.ReadSeeker) error {
	sum, size, err := blob.Sum(ctx, snapshot)
	if err != nil {
		return err
	}
	if _, err := snapshot.Seek(0, io.SeekStart); err != nil {
		return err
	}
	h.Format = format
	h.Snapshot = sum
	header, err := json.MarshalIndent(h, "", "  ")
	if err != nil {
		return err
	}
	tw := tar.NewWriter(w)
	for _, entry := range []struct {
		name    string
		content io.Reader
		size    int64
	}{
		{headerFile, bytes.NewReader(header), int64(len(header))},
		{kitFile, bytes.NewReader(kit), int64(len(kit))},
		{snapshotFile, snapshot, size},
	} {
		if err := tw.WriteHeader(&tar.Header{Name: entry.name, Mode: 0o600, Size: entry.size, ModTime: h.Taken}); err != nil {
			return err
		}
		if _, err := blob.Copy(ctx, tw, entry.content); err != nil {
			return err
		}
	}
	return tw.Close()
}

// Read checks a whole backup, and copies its snapshot to w on the way.
func Read(ctx context.Context, r io.Reader, w io.Writer) (h Header, kit []byte, err error) {
	tr := tar.NewReader(r)
	next := func(name string) error {
		entry, err := tr.Next()
		if err == nil && entry.Name != name {
			err = fmt.Errorf("it has %.100q in place of %s", entry.Name, name)
		}
		return err
	}
	if err = next(headerFile); err == nil {
		err = json.NewDecoder(io.LimitReader(tr, filetar.MaxSize)).Decode(&h)
	}
	if h.Format > format {
		return h, nil, fmt.Errorf("its backup format %d needs a newer nodeinstall; this one reads %d", h.Format, format)
	} else if err != nil || h.Format != format || !blob.Valid(h.Snapshot) {
		return h, nil, errors.New("it is damaged, or not a backup from `nodeinstall etcd backup`")
	}
	if err = next(kitFile); err == nil {
		kit, err = io.ReadAll(io.LimitReader(tr, filetar.MaxSize))
	}
	if err == nil {
		err = next(snapshotFile)
	}
	if err == nil {
		_, err = blob.Copy(ctx, w, blob.Verify(io.NopCloser(tr), h.Snapshot, blob.UnknownSize))
	}
	if err != nil {
		return h, nil, fmt.Errorf("it is damaged: %w", err)
	}
	return h, kit, nil
}
