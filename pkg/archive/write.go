package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/internal/volume"
)

// WriteOptions adjust Write.
type WriteOptions struct {
	// PartSize, if set, splits the archive into NAME.001, NAME.002 and so on.
	PartSize int64
	Progress io.Writer
}

// Write saves the bundle as an archive, with NAME.sha256 beside it, and returns
// the files' names. If it fails, what was there before is untouched.
func (b *Bundle) Write(ctx context.Context, name string, o WriteOptions) ([]string, error) {
	layout := b.layout()
	out, err := volume.Create(name, layout.Size, o.PartSize)
	if err != nil {
		return nil, err
	}
	defer out.Discard()
	if err := b.fill(ctx, out, layout, o.Progress); err != nil {
		return nil, err
	}
	files, sums, err := out.Commit()
	if err != nil {
		return nil, err
	}
	if o.PartSize > 0 { // A whole archive of this name would be opened in place of the parts.
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return append(files, name+".sha256"), atomicfile.Write(name+".sha256", sums, 0o644)
}

// fill writes every frame at its offset, in parallel, while the checksum
// follows behind in order.
func (b *Bundle) fill(ctx context.Context, out *volume.Output, layout *ocitar.Layout, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	meter := ui.New(progress).Meter("writing", layout.Size)
	defer meter.Close()

	written := make([]chan struct{}, len(layout.Frames))
	for i := range written {
		written[i] = make(chan struct{})
	}
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		for i, f := range layout.Frames {
			select {
			case <-written[i]:
				if err := out.Settle(f.Offset + f.Length()); err != nil {
					cancel(err)
				}
			case <-ctx.Done():
				return
			}
		}
	}()

	open := func(ctx context.Context, blob ocitar.Blob) (io.ReadCloser, error) {
		return b.Open(ctx, Blob{blob.Digest, blob.Size})
	}
	err := parallel.Each(ctx, fetch.Parallel, layout.Frames, func(i int, f ocitar.Frame) error {
		w := io.MultiWriter(fatal{io.NewOffsetWriter(out, f.Offset), cancel}, meter)
		if err := f.Write(ctx, w, open); err != nil {
			return err
		}
		close(written[i])
		return nil
	})
	if err != nil {
		cancel(err)
	}
	<-settled
	return context.Cause(ctx)
}

// fatal ends all work at the first failed write: a full disk is one problem, not one for each blob.
type fatal struct {
	w      io.Writer
	cancel context.CancelCauseFunc
}

func (f fatal) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		f.cancel(err)
	}
	return n, err
}
