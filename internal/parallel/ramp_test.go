package parallel

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so the jobs take no real time.
func TestRampWidensOnlyForSlowJobs(t *testing.T) {
	for duration, want := range map[time.Duration]int{time.Millisecond: 3, time.Minute: 16} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			running, peak := 0, 0
			count := func(n int) {
				mu.Lock()
				defer mu.Unlock()
				running += n
				peak = max(peak, running)
			}
			jobs := make([]error, 50)
			jobs[0], jobs[49] = errors.New("first"), errors.New("last")
			err := Ramp(t.Context(), 16, jobs, func(_ int, result error) error {
				count(1)
				defer count(-1)
				time.Sleep(duration)
				return result
			})
			if peak != want || err == nil || err.Error() != "first\nlast" {
				t.Errorf("jobs of %s: %d at once and the error %q, want %d and both errors", duration, peak, err, want)
			}
		})
	}
}
