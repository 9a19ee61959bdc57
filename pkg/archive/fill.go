package archive

import (
	"context"
	"io"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/internal/volume"
)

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

	err := parallel.Ramp(ctx, fetch.Parallel, layout.Frames, func(i int, f ocitar.Frame) error {
		w := io.MultiWriter(fatal{io.NewOffsetWriter(out, f.Offset), cancel}, meter)
		if err := f.Write(ctx, w, b.openFrame); err != nil {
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
