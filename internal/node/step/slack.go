package step

import (
	"context"
	"time"
)

// Slack is how many times its default the user's timeout is. A user who gives slow
// hardware longer means the limits within an operation too.
type Slack float64

// Stretch never shortens a limit.
func (s Slack) Stretch(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * float64(max(s, 1)))
}

type slackKey struct{}

func slackOf(ctx context.Context) Slack {
	slack, _ := ctx.Value(slackKey{}).(Slack)
	return slack
}
