package step

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
)

func TestALongerTimeoutStretchesTheLimitsWithin(t *testing.T) {
	slowAnswer := func(ctx context.Context) error {
		select {
		case <-time.After(15 * time.Second):
			return nil
		case <-ctx.Done():
			return errors.New("no answer")
		}
	}
	for slack, wantPass := range map[Slack]bool{0: false, 1: false, 4: true} {
		synctest.Test(t, func(t *testing.T) {
			r := &Runner{Out: ui.New(io.Discard), DryRun: true, Timeout: time.Hour, Slack: slack}
			if err := r.Run(t.Context(), Step{Check: Unless(slowAnswer)}); err != nil || (len(r.Changes) == 0) != wantPass {
				t.Errorf("with a slack of %v, a slow check gives %v, %v", slack, r.Changes, err)
			}
			ready := time.Now().Add(3 * time.Minute)
			err := r.Until(t.Context(), Wait{Limit: time.Minute, Probe: func(ctx context.Context) error {
				if time.Now().Before(ready) {
					return errors.New("it is starting")
				}
				return slowAnswer(ctx)
			}})
			if (err == nil) != wantPass {
				t.Errorf("with a slack of %v, a slow start gives %v", slack, err)
			}
		})
	}
}
