package node

import (
	"cmp"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aymanbagabas/go-udiff"
)

// TestSimulation runs the real commands through random histories. To replay one and print it:
//
//	SIM_SEED=17 go test -run 'TestSimulation$' -v ./pkg/node
//
// SIM_SEED=1-50000 runs a range.
func TestSimulation(t *testing.T) {
	// The histories make much garbage and keep little, so rarer collections save an eighth of the time.
	percent := debug.SetGCPercent(1500)
	t.Cleanup(func() { debug.SetGCPercent(percent) })

	first, last := 1, simulatedHistories
	if testing.Short() {
		last = min(last, 100)
	}
	if seeds := os.Getenv("SIM_SEED"); seeds != "" {
		from, to, _ := strings.Cut(seeds, "-")
		first = must(strconv.Atoi(from))
		last = must(strconv.Atoi(cmp.Or(to, from)))
	}
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed, first == last)
		})
	}
}

func TestASeedGivesTheSameHistoryTwice(t *testing.T) {
	for seed := 1; seed <= 20; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			once := simulate(t, seed, false)
			again := simulate(t, seed, false)
			if !slices.Equal(once, again) {
				t.Error(udiff.Unified("once", "again", strings.Join(once, "\n"), strings.Join(again, "\n")))
			}
		})
	}
}

// simulate runs one history, and returns its lines.
func simulate(t *testing.T, seed int, verbose bool) (history []string) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t, seed)
		defer func() {
			history = s.history
			if verbose || t.Failed() {
				s.printHistory(verbose)
				t.Logf("to replay it: SIM_SEED=%d go test -run 'TestSimulation$' -v ./pkg/node", seed)
			}
		}()
		s.play()
		s.heal()
	})
	return history
}
