package step

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	checkTimeout = 3 * time.Second
	probeTimeout = 10 * time.Second
	// A wait stays silent for quiet, then explains itself whenever the cause
	// changes, and at least once in reminder.
	quiet    = 5 * time.Second
	reminder = time.Minute
)

// WaitPrefix starts the name of every step that Await makes.
const WaitPrefix = "wait for "

// Wait is a condition that time or another node will bring about.
type Wait struct {
	// For completes "waiting for".
	For string
	// Probe says why the condition does not hold yet.
	Probe func(context.Context) error
	// Explain, if set, looks deeper for the cause. It may be slow.
	Explain func(context.Context) string
}

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks a probe's error as one that waiting will not cure.
func Fatal(err error) error { return fatal{err} }

// Await makes a step of a wait.
func (r *Runner) Await(phase string, w Wait) Step {
	return Step{Name: WaitPrefix + w.For, Phase: phase, Check: Unless(w.Probe), Apply: func(ctx context.Context) error { return r.Until(ctx, w) }}
}

// Until polls until the condition holds or the runner's timeout passes.
func (r *Runner) Until(ctx context.Context, w Wait) error {
	start := time.Now()
	explained, printed, last := start, start, ""
	for {
		probeCtx, cancel := context.WithTimeout(ctx, min(probeTimeout, max(r.Timeout, time.Second)))
		err := w.Probe(probeCtx)
		cancel()
		waited := time.Since(start)
		if _, final := errors.AsType[fatal](err); err == nil || final {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if waited >= r.Timeout {
			return fmt.Errorf("gave up waiting for %s after %s: %s\nmend that and run the same command again; --timeout sets how long it waits", w.For, r.Timeout, w.cause(ctx, err))
		}
		if time.Since(explained) >= quiet {
			if cause := w.cause(ctx, err); cause != last || time.Since(printed) >= reminder {
				r.Out.Linef("waiting for %s (%s of %s): %s", w.For, waited.Round(time.Second), r.Timeout, strings.ReplaceAll(cause, "\n", "\n  "))
				last, printed = cause, time.Now()
			}
			explained = time.Now()
		}
		select { // Short waits end promptly, and long ones cost little.
		case <-time.After(min(50*time.Millisecond+waited/20, 400*time.Millisecond+waited/100, 2*time.Second)):
		case <-ctx.Done():
		}
	}
}

func (w Wait) cause(ctx context.Context, err error) string {
	if w.Explain == nil {
		return err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return strings.TrimSpace(err.Error() + "\n" + w.Explain(ctx))
}
