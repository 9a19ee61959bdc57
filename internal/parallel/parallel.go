// Package parallel runs independent jobs and reports all that fail.
package parallel

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// Each calls do for every item, at most limit at a time. A failure does not
// stop the others: users should learn of every bad artifact in one run.
func Each[T any](ctx context.Context, limit int, items []T, do func(i int, item T) error) error {
	errs := make([]error, len(items))
	var g errgroup.Group
	g.SetLimit(limit)
	for i, item := range items {
		g.Go(func() error {
			if ctx.Err() == nil {
				errs[i] = do(i, item)
			}
			return nil
		})
	}
	_ = g.Wait()
	return outcome(ctx, errs)
}

func outcome(ctx context.Context, errs []error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return errors.Join(errs...)
}
