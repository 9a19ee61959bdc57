package archive

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// Verify checks every byte that Open has not, and names every damaged
// artifact. It refuses a partial archive. Progress may be nil.
func (b *Bundle) Verify(ctx context.Context, progress io.Writer) error {
	if err := b.checkWhole(); err != nil {
		return err
	}
	meter := ui.New(progress).Meter("verifying", b.Size())
	defer meter.Close()
	blobs := b.stored()
	// With the largest first, no core is left alone with a big one at the end.
	slices.SortStableFunc(blobs, func(a, b Blob) int { return cmp.Compare(b.Size, a.Size) })
	return parallel.Each(ctx, min(runtime.GOMAXPROCS(0), 4), blobs, func(_ int, blob Blob) error {
		return drain(ctx, b.Open, blob, meter)
	})
}
