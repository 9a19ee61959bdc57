package step

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/ui"
)

func TestOnlyWhatDiffersIsApplied(t *testing.T) {
	var applied []string
	named := func(name string, fault error) Step {
		check := Unless(func(context.Context) error { return fault })
		return Step{Name: name, Check: check, Apply: func(context.Context) error {
			applied = append(applied, name)
			return map[string]error{"c": errors.New("broken")}[name]
		}}
	}
	differs := errors.New("differs")
	steps := []Step{named("a", nil), named("b", differs), named("c", differs), named("d", differs)}

	dry := &Runner{Out: ui.New(nil), DryRun: true}
	if err := dry.Run(t.Context(), steps...); err != nil || len(applied) > 0 || len(dry.Changes) != 3 {
		t.Errorf("a dry run gave %v, applied %v and found %v", err, applied, dry.Changes)
	}
	err := (&Runner{Out: ui.New(nil)}).Run(t.Context(), steps...)
	if err == nil || err.Error() != "c: broken" || !slices.Equal(applied, []string{"b", "c"}) {
		t.Errorf("got %v after %v", err, applied)
	}
}

func TestBackgroundStepsOverlapAndFailTheRun(t *testing.T) {
	released := make(chan struct{})
	err := (&Runner{Out: ui.New(nil)}).Run(t.Context(),
		Step{Name: "slow", Background: true, Apply: func(context.Context) error { <-released; return errors.New("broken") }},
		Step{Name: "next", Apply: func(context.Context) error { close(released); return nil }},
		Step{Name: "last", After: []string{"slow"}, Apply: func(context.Context) error {
			t.Error("it ran after a failure")
			return nil
		}})
	if err == nil || err.Error() != "slow: broken" {
		t.Errorf("got %v", err)
	}
}

func TestWaitEndsWithItsCause(t *testing.T) {
	w := Wait{
		For:     "quorum",
		Probe:   func(context.Context) error { return errors.New("no leader") },
		Explain: func(context.Context) string { return "cp2 is off" },
	}
	err := (&Runner{Out: ui.New(nil), Timeout: time.Nanosecond}).Until(t.Context(), w)
	for _, want := range []string{"quorum", "no leader", "cp2 is off", "--timeout"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	w.Probe = func(context.Context) error { return errors.Join(Fatal(errors.New("crashed"))) }
	err = (&Runner{Out: ui.New(nil), Timeout: time.Hour}).Until(t.Context(), w)
	if err == nil || err.Error() != "crashed" {
		t.Errorf("got %v", err)
	}
}

func TestAStepCannotNeedOneThatIsNotThere(t *testing.T) {
	err := (&Runner{Out: ui.New(nil)}).Run(t.Context(), Step{Name: "last", After: []string{"misspelt"}})
	if err == nil || !strings.Contains(err.Error(), "misspelt") {
		t.Errorf("got %v", err)
	}
}

func TestASteadyWaitOutlastsAProgramThatCrashes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		w := Wait{For: "the program", Steady: 3 * time.Second, Probe: func(context.Context) error {
			if time.Since(start)%(2*time.Second) > time.Second {
				return Advise(errors.New("it is not running"), "read its log")
			}
			return nil
		}}
		err := (&Runner{Out: ui.New(nil), Timeout: 10 * time.Second}).Until(t.Context(), w)
		if err == nil || !strings.HasPrefix(ChangeOf(err).Next, "read its log") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAStepOutOfOrderIsRefusedBeforeAnyRuns(t *testing.T) {
	apply := func(context.Context) error { return errors.New("it ran") }
	err := (&Runner{Out: ui.New(nil)}).Run(t.Context(),
		Step{Name: "first", Apply: apply},
		Step{Name: "second", After: []string{"third"}, Apply: apply},
		Step{Name: "third", Background: true, Apply: apply})
	expect.Error(t, err, `"second" needs "third"`)
}

func TestAnOptionalStepThatFailsStopsNoOther(t *testing.T) {
	var out strings.Builder
	err := (&Runner{Out: ui.New(&out)}).Run(t.Context(),
		Step{Name: "apply shop", Optional: true, Apply: func(context.Context) error { return errors.New("refused") }},
		Step{Name: "last", Apply: func(context.Context) error { return errors.New("it ran") }})
	expect.Error(t, err, "last: it ran")
	if !strings.Contains(out.String(), "warning: could not apply shop: refused") {
		t.Errorf("it printed %q", out.String())
	}
}

func TestALogIsShownOnlyWhenAWaitGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress strings.Builder
		err := (&Runner{Out: ui.New(&progress), Timeout: time.Minute}).Until(t.Context(), Wait{
			For:   "etcd",
			Probe: func(context.Context) error { return errors.New("no leader") },
			Log:   func(context.Context) string { return "warn: peer lost" },
		})
		expect.Error(t, err, "no leader\nwarn: peer lost")
		expect.Equal(t, "the progress", "waiting for etcd (5s of 1m0s): no leader\n", progress.String())
	})
}

func TestAWaitGivesAdviceOnlyOnceItIsWorrying(t *testing.T) {
	for lasts, advises := range map[time.Duration]bool{worrying / 2: false, worrying * 2: true} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			end := time.Now().Add(lasts)
			w := Wait{For: "nodes", Probe: func(context.Context) error {
				if time.Now().After(end) {
					return nil
				}
				return errors.Join(Advise(errors.New("w1 is away"), "start w1"), Advise(errors.New("w2 is away"), "start w2"))
			}}
			expect.Error(t, (&Runner{Out: ui.New(&out), Timeout: time.Hour}).Until(t.Context(), w), "")
			expect.Equal(t, "names the cause", true, strings.Contains(out.String(), "w2 is away"))
			expect.Equal(t, "advises", advises, strings.Contains(out.String(), "start w"))
		})
	}
}
