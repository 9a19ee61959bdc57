package step

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
)

const (
	checkTimeout = 5 * time.Second
	probeTimeout = 10 * time.Second
	// A wait stays silent for quiet, then explains itself whenever the cause
	// changes, and at least once in reminder.
	quiet    = 5 * time.Second
	reminder = time.Minute
	// worrying is when a wait starts to give advice. Before that, the cause usually goes away by itself.
	worrying = 30 * time.Second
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
	// Log, if set, is shown only when the wait gives up. A healthy program's log can look like a crash.
	Log func(context.Context) string
	// Steady is how long the condition must hold without a break. A program that crashes does run for a moment.
	Steady time.Duration
	// Limit, if set and shorter, takes the place of the runner's timeout. The runner's Slack stretches it.
	Limit time.Duration
}

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks a probe's error as one that waiting will not cure.
func Fatal(err error) error { return fatal{err} }

// IsFatal reports whether waiting will not cure an error.
func IsFatal(err error) bool {
	_, is := errors.AsType[fatal](err)
	return is
}

// Await makes a step of a wait.
func (r *Runner) Await(phase string, w Wait) Step {
	until := func(ctx context.Context) error { return r.Until(ctx, w) }
	return Step{Name: WaitPrefix + w.For, Phase: phase, Check: Unless(w.Probe), Apply: until}
}

// Until polls until the condition holds or the runner's timeout passes.
func (r *Runner) Until(ctx context.Context, w Wait) error {
	timeout := r.Timeout
	if w.Limit > 0 {
		timeout = min(timeout, r.Slack.Stretch(w.Limit))
	}
	start := time.Now()
	progress := reporter{out: r.Out, wait: w, timeout: timeout, start: start, explained: start}
	for holdsSince := (time.Time{}); ; pause(ctx, time.Since(start)) {
		probeCtx, cancel := context.WithTimeout(ctx, min(r.Slack.Stretch(probeTimeout), max(timeout, time.Second)))
		err := w.Probe(probeCtx)
		cancel()
		if err != nil {
			holdsSince = time.Time{}
		} else if holdsSince.IsZero() {
			holdsSince = time.Now()
		}
		switch {
		case IsFatal(err) || err == nil && time.Since(holdsSince) >= w.Steady:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
		case time.Since(start) >= timeout:
			return w.giveUp(ctx, timeout, err)
		default:
			progress.report(ctx, err)
		}
	}
}

// pause lets short waits end promptly, and long ones cost little.
func pause(ctx context.Context, waited time.Duration) {
	parallel.Sleep(ctx, min(50*time.Millisecond+waited/40, 2*time.Second))
}

func (w Wait) giveUp(ctx context.Context, timeout time.Duration, err error) error {
	change := ChangeOf(err)
	cause := extend(ctx, change.What, w.Explain)
	cause = extend(ctx, cause, w.Log)
	next := "fix that and run the same command again; --timeout sets how long it waits"
	if change.Next != "" {
		next = change.Next + "\nthen run the same command again"
	}
	return Advise(fmt.Errorf("gave up waiting for %s after %s: %s", w.For, timeout, cause), "%s", next)
}

// reporter says what a wait is waiting for, without repeating itself.
type reporter struct {
	out                       *ui.Printer
	wait                      Wait
	timeout                   time.Duration
	start, explained, printed time.Time
	last                      string
}

func (r *reporter) report(ctx context.Context, err error) {
	if time.Since(r.explained) < quiet {
		return
	}
	waited := time.Since(r.start).Round(time.Second)
	cause := err.Error()
	if waited < worrying {
		cause = withoutAdvice(err)
	}
	cause = extend(ctx, cause, r.wait.Explain)
	if cause != r.last || time.Since(r.printed) >= reminder {
		r.out.Linef("waiting for %s (%s of %s): %s", r.wait.For, waited, r.timeout, strings.ReplaceAll(cause, "\n", "\n  "))
		r.last = cause
		r.printed = time.Now()
	}
	r.explained = time.Now()
}

// extend adds to a cause what look finds, if there is a look.
func extend(ctx context.Context, cause string, look func(context.Context) string) string {
	if look == nil {
		return cause
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return strings.TrimSpace(cause + "\n" + look(ctx))
}
