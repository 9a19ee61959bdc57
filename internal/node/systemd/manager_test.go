package systemd

import (
	"testing"
)

func TestAUnitBetweenCrashesIsNotRunning(t *testing.T) {
	for _, c := range []struct {
		active, sub string
		want        bool
	}{
		{"active", "running", true},
		{"activating", "start", true},
		{"activating", "auto-restart", false},
		{"activating", "auto-restart-queued", false},
		{"failed", "failed", false},
		{"inactive", "dead", false},
	} {
		if got := (State{Active: c.active, Sub: c.sub}).Running(); got != c.want {
			t.Errorf("%s (%s): got %t", c.active, c.sub, got)
		}
	}
}
