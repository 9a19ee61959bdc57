package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/entry"
)

// send copies to a claimed node what it lacks of the bundle, and its kit unless that is nil.
func (r *remote) send(ctx context.Context, id jobID, has inventory, b *archive.Bundle, packedKit []byte) error {
	if err := b.Contents.Complete(has.platform, r.node.Roles...); err != nil {
		return err
	}
	share := b.Contents.For(has.platform, r.node.Roles...).ForOS(has.os)
	if err := r.sendInstaller(ctx, id, has, b, share); err != nil {
		return err
	}
	needed := map[archive.Blob]bool{}
	wanted := share.Blobs()
	if r.node.Has(cluster.ControlPlane) { // It keeps the whole bundle, for the other nodes.
		wanted = b.Contents.NodeBlobs()
	}
	for _, blob := range wanted {
		needed[blob] = !slices.Contains(has.blobs, blob.Digest.Encoded())
	}
	err := r.copy(ctx, id.bundle(), func(w io.Writer) error {
		return b.Stream(ctx, w, func(blob archive.Blob) bool { return needed[blob] })
	})
	if err != nil || packedKit == nil {
		return err
	}
	return r.copy(ctx, id.kit(), func(w io.Writer) error {
		_, err := w.Write(packedKit)
		return err
	})
}

// sendInstaller copies the bundle's nodeinstall, unless the node's own is to run.
func (r *remote) sendInstaller(
	ctx context.Context, id jobID, has inventory, b *archive.Bundle, share *archive.Contents,
) error {
	i := slices.IndexFunc(share.Files, func(f archive.File) bool { return f.Name == catalog.Installer })
	if i < 0 {
		return fmt.Errorf("bundle %s has no nodeinstall for %s; run `bundle build` again", share.Name, has.platform)
	}
	installer := share.Files[i].Entries[0]
	if has.installer == installer.Content.Digest.Encoded() || !b.Carries(installer.Stored) {
		return nil
	}
	return r.copy(ctx, id.installer(), func(w io.Writer) error { return copyEntry(ctx, w, b, installer) })
}

func copyEntry(ctx context.Context, w io.Writer, b *archive.Bundle, e archive.Entry) error {
	content, err := entry.Open(ctx, b, e)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = blob.Copy(ctx, w, content)
	return err
}

func (r *remote) copy(ctx context.Context, path string, fill func(io.Writer) error) error {
	r.say("sending " + filepath.Base(path))
	reader, writer := io.Pipe()
	filled := make(chan error, 1)
	go func() {
		err := fill(counter{writer, &r.sent})
		writer.CloseWithError(err)
		filled <- err
	}()
	quoted := shellquote.Join(path)
	_, err := r.run(ctx, "cat >"+quoted+" && chmod 700 "+quoted, reader)
	_ = reader.Close()
	if cause := <-filled; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	if err != nil {
		return fmt.Errorf("could not send %s: %w", filepath.Base(path), err)
	}
	return nil
}

type counter struct {
	io.Writer
	total *int64
}

func (c counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	*c.total += int64(n)
	return n, err
}
