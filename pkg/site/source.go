package site

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// loadSource returns the control plane's kit that a file is, or that it holds as a backup.
func loadSource(ctx context.Context, path string, keys seal.Keys) (*kit.Kit, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the kit or backup: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a control plane's kit in it, or a backup", path)
	}
	k, err := readSource(ctx, f, keys)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if !k.Node.Has(cluster.ControlPlane) {
		return nil, notAControlPlane(path, k)
	}
	return k, nil
}

func readSource(ctx context.Context, r io.Reader, keys seal.Keys) (*kit.Kit, error) {
	plain, err := keys.Open(r)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(plain)
	start, err := buffered.Peek(buffered.Size())
	if len(start) == 0 {
		return nil, fmt.Errorf("it is empty or damaged: %w", err)
	}
	if !backup.Begins(start) {
		return kit.Read(buffered)
	}
	_, packed, err := backup.Read(ctx, buffered, io.Discard)
	if err != nil {
		return nil, err
	}
	return kit.Read(bytes.NewReader(packed))
}

func notAControlPlane(path string, k *kit.Kit) error {
	reason := "a worker, and holds no CA key"
	if k.Node.Has(cluster.Etcd) {
		reason = "an etcd node with no control plane, and holds only the etcd CA's key"
	}
	return fmt.Errorf("%s is from %s, %s\nuse the kit of a control plane, such as /var/lib/kubeferry/node.kit on %s, "+
		"or a backup that a control plane took", path, k.Node.Name, reason, k.Cluster.With(cluster.ControlPlane)[0].Name)
}
