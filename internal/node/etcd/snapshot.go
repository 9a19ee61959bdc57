package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/host"
)

const etcdutl = "/usr/local/bin/etcdutl"

// Snapshot streams the database of the client's one member.
func (c *Client) Snapshot(ctx context.Context, w io.Writer) error {
	// A member cut off from the quorum would hand out stale data without a word.
	if err := c.Healthy(ctx); err != nil {
		return err
	}
	snapshot, err := c.c.SnapshotWithVersion(ctx)
	if err == nil {
		defer snapshot.Snapshot.Close()
		_, err = blob.Copy(ctx, w, snapshot.Snapshot)
	}
	if err != nil {
		return fmt.Errorf("take a snapshot: %w", err)
	}
	return nil
}

// Inspect has etcd's own tool walk a snapshot, and returns its revision.
func Inspect(ctx context.Context, path string) (int64, error) {
	out, err := host.Run(ctx, etcdutl, "snapshot", "status", "--write-out=json", path)
	var status struct{ Revision int64 }
	if err == nil {
		err = json.Unmarshal(out, &status)
	}
	return status.Revision, err
}

// Restore makes a member's data folder from a snapshot. The revision jumps, so
// that no client takes its cache for newer than the restored data.
func Restore(ctx context.Context, snapshot, dir, token string, self Peer, peers []Peer) error {
	_, err := host.Run(ctx, etcdutl, "snapshot", "restore", snapshot, "--data-dir="+dir, "--name="+self.Name,
		"--initial-cluster="+Found(peers).Cluster, "--initial-cluster-token="+token, "--initial-advertise-peer-urls="+PeerURL(self.Address),
		"--bump-revision=1000000000", "--mark-compacted")
	return err
}
