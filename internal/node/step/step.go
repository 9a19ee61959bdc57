// Package step runs an operation as a list of steps, each a read-only check
// and an apply. Dry run, drift report, repair and resume all come from that.
package step

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
)

// Change is one difference between what is and what should be.
type Change struct {
	Step string `json:"step"`
	What string `json:"what"`
	Diff string `json:"diff,omitempty"`
	// Unknown is true if the step could not find out, and What says why.
	Unknown bool `json:"unknown,omitempty"`
	// Next is what to do about it, where that is not `nodeinstall repair`.
	Next string `json:"next,omitempty"`
}

// Step is one part of an operation.
type Step struct {
	Name  string
	Phase string
	// Check changes nothing. What it cannot find out counts as a difference.
	// A step with no Check always applies.
	Check func(context.Context) []Change
	// Apply must be safe to kill at any point and run again.
	Apply func(context.Context) error
	// Background lets the following steps start at once. After names the
	// earlier background steps that this one needs.
	Background bool
	After      []string
	// Optional turns a failure into a note, so that it does not keep the later steps from running.
	Optional bool
}

// Unless makes a Check of a function that says what is wrong.
func Unless(holds func(context.Context) error) func(context.Context) []Change {
	return func(ctx context.Context) []Change {
		ctx, cancel := context.WithTimeout(ctx, slackOf(ctx).Stretch(checkTimeout))
		defer cancel()
		if err := holds(ctx); err != nil {
			return []Change{ChangeOf(err)}
		}
		return nil
	}
}

// Phase is the time that an operation spent in one group of steps.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Runner runs steps and keeps the record.
type Runner struct {
	Out *ui.Printer
	// DryRun records changes and applies none.
	DryRun bool
	// Timeout bounds each wait.
	Timeout time.Duration
	Slack   Slack

	mu      sync.Mutex
	Changes []Change
	Phases  []Phase
}

// Run takes the steps in order, and stops at the first failure.
func (r *Runner) Run(ctx context.Context, steps ...Step) error {
	return r.run(ctx, steps, func(string) {})
}

// RunTitled is Run for a long list, whose progress a terminal shows under a title.
func (r *Runner) RunTitled(ctx context.Context, title string, steps ...Step) error {
	if r.DryRun {
		return r.Run(ctx, steps...)
	}
	progress := r.Out.Steps(title, len(steps))
	defer progress.Close()
	return r.run(ctx, steps, progress.Next)
}

func (r *Runner) run(ctx context.Context, steps []Step, begin func(name string)) error {
	if err := checkOrder(steps); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(context.WithValue(ctx, slackKey{}, r.Slack))
	defer fail(nil)
	var background sync.WaitGroup
	finished := map[string]chan struct{}{}
	for _, s := range steps {
		begin(s.Name)
		start, done := time.Now(), make(chan struct{})
		var needs []chan struct{}
		for _, name := range s.After {
			needs = append(needs, finished[name])
		}
		finished[s.Name] = done
		run := func() {
			defer close(done)
			for _, need := range needs {
				<-need
			}
			if err := r.one(ctx, s); err != nil {
				fail(fmt.Errorf("%s: %w", s.Name, err))
			}
		}
		if s.Background && !r.DryRun {
			background.Go(run)
		} else {
			run()
		}
		r.spend(s.Phase, time.Since(start))
	}
	background.Wait()
	return context.Cause(ctx)
}

// checkOrder refuses a step that needs one which does not come before it.
func checkOrder(steps []Step) error {
	for i, s := range steps {
		for _, name := range s.After {
			if !slices.ContainsFunc(steps[:i], func(earlier Step) bool { return earlier.Name == name }) {
				return fmt.Errorf("step %q needs %q, which is not an earlier step", s.Name, name)
			}
		}
	}
	return nil
}

func (r *Runner) one(ctx context.Context, s Step) error {
	if ctx.Err() != nil {
		return nil
	}
	changes := []Change{{What: "still to do: " + s.Name}}
	if s.Check != nil {
		changes = s.Check(ctx)
	}
	if len(changes) == 0 || ctx.Err() != nil {
		return nil
	}
	r.mu.Lock()
	for _, c := range changes {
		c.Step = s.Name
		r.Changes = append(r.Changes, c)
	}
	r.mu.Unlock()
	if r.DryRun {
		return nil
	}
	r.Out.Linef("[%s] %s", s.Phase, s.Name)
	err := s.Apply(ctx)
	if err != nil && s.Optional && ctx.Err() == nil {
		r.Out.Linef("warning: could not %s: %v", s.Name, err)
		return nil
	}
	return err
}

func (r *Runner) spend(phase string, d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.Phases {
		if r.Phases[i].Name == phase {
			r.Phases[i].Seconds += d.Seconds()
			return
		}
	}
	r.Phases = append(r.Phases, Phase{phase, d.Seconds()})
}
