package parallel

import (
	"context"
	"time"
)

// Sleep waits for a time, and reports false at once if the context ends.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
