package node

import (
	"slices"
	"testing"
)

// The fake has no processes, so only the controls on files can pass. Package audit tests the rest.
func TestAnAuditTakesNoMissingProcessForAPass(t *testing.T) {
	scenario(t, single, func(r *rig) {
		report := r.must("cp1", "audit").result.(*AuditReport)
		r.want(!report.OK(), "it is OK")
		r.want(slices.Contains(report.With(ControlPassed), "1.1.1"), "it passes %v", report.With(ControlPassed))
		r.want(slices.Contains(report.With(ControlUnknown), "1.2.2"), "it lacks %v", report.With(ControlUnknown))
		r.want(slices.Contains(report.With(ControlManual), "5.6.4"), "it lists %v", report.With(ControlManual))
		r.wantText(report.Next, "profile: cis")
	})
}

func TestOnlyAutomatedControlsDecideAnAudit(t *testing.T) {
	for result, want := range map[ControlResult]bool{ControlPassed: true, ControlFailed: false, ControlUnknown: false} {
		report := AuditReport{Controls: []Control{{Result: ControlManual}, {Automated: true, Result: result}}}
		if report.OK() != want {
			t.Errorf("with a control that is %s, OK is %t", result, report.OK())
		}
	}
}
