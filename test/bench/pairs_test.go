//go:build bench

// Package bench measures the built programs against the tools that they replace.
// Each benchmark does its own repeating, so run it with -benchtime 1x.
package bench

import (
	"cmp"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// sample is one run of a program.
type sample struct {
	seconds float64
	peakMiB float64
	// cpuSeconds is what the whole machine spent, and is known only of an install.
	cpuSeconds float64
}

// measure runs a program in a folder.
func measure(b *testing.B, dir string, args ...string) sample {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%q: %v\n%s", args, err, out)
	}
	seconds := time.Since(start).Seconds()
	return sample{seconds: seconds, peakMiB: float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// repeat returns the median time and the highest peak of n runs.
func repeat(n int, run func() sample) (result sample) {
	var times []float64
	for range n {
		s := run()
		times, result.peakMiB = append(times, s.seconds), max(result.peakMiB, s.peakMiB)
	}
	result.seconds = median(times)
	return result
}

// pairs times two ways to do one job, n times each after a warm-up. Runs are
// back to back and swap places, so that a busy spell hits both alike. It
// reports the medians, and fails if the median ratio is above the target.
func pairs(b *testing.B, n int, target float64, ours, theirs func() sample) {
	b.Helper()
	ours()
	theirs()
	var mine, other, ratios []float64
	for i := range n {
		var x, y sample
		if i%2 == 0 {
			x, y = ours(), theirs()
		} else {
			y, x = theirs(), ours()
		}
		mine, other, ratios = append(mine, x.seconds), append(other, y.seconds), append(ratios, x.seconds/y.seconds)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(mine), "s")
	b.ReportMetric(median(other), "baseline-s")
	b.ReportMetric(median(ratios), "ratio")
	b.Logf("%d pairs: %.3f s against %.3f s, ratio %.2f (%.2f to %.2f), target %.2f",
		n, median(mine), median(other), median(ratios), slices.Min(ratios), slices.Max(ratios), target)
	if median(ratios) > target {
		b.Error("the target is missed")
	}
}
