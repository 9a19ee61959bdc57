package session

import (
	"context"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/step"
)

// askPatience covers the start of etcd and an API server, after a boot or a change on another node.
const askPatience = 30 * time.Second

// Ask repeats a read that a command needs before it changes anything, as whoever answers may be
// restarting. It returns the last read's own error, for the command to say what it could not find out.
func Ask[T any](
	ctx context.Context, s *Session, whom string, read func(context.Context, *Session) (T, error),
) (answer T, err error) {
	probe := func(ctx context.Context) error {
		answer, err = read(ctx, s)
		return err
	}
	_ = s.Run.Until(ctx, step.Wait{For: whom + " to answer", Probe: probe, Limit: askPatience})
	if ctx.Err() != nil {
		return answer, context.Cause(ctx)
	}
	return answer, err
}
