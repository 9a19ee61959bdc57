package parallel

import (
	"context"
	"time"
)

// Ramp is Each for jobs that are best finished in order. It runs a few at a
// time while they keep finishing, and more, up to limit, when they are slow.
func Ramp[T any](ctx context.Context, limit int, items []T, do func(i int, item T) error) error {
	const few, patience = 3, 60 * time.Millisecond
	errs, finished := make([]error, len(items)), make(chan struct{})
	width := min(few, limit)
	for next, running := 0, 0; running > 0 || next < len(items) && ctx.Err() == nil; {
		if running < width && next < len(items) && ctx.Err() == nil {
			go func(i int) {
				errs[i] = do(i, items[i])
				finished <- struct{}{}
			}(next)
			next, running = next+1, running+1
			continue
		}
		select {
		case <-finished:
			running--
		case <-time.After(patience):
			width = min(2*width, limit)
		}
	}
	return outcome(ctx, errs)
}
