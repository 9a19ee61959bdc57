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
func (s *Session) Ask(ctx context.Context, whom string, read func(context.Context) error) error {
	var last error
	probe := func(ctx context.Context) error {
		last = read(ctx)
		return last
	}
	_ = s.Run.Until(ctx, step.Wait{For: whom + " to answer", Probe: probe, Limit: askPatience})
	return last
}
