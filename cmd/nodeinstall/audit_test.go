package main

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/node"
)

func TestAnAuditNamesWhatDidNotPass(t *testing.T) {
	r := &node.AuditReport{Next: "do this", Controls: []node.Control{
		{ID: "1.1.1", Automated: true, Result: node.ControlFailed, Evidence: []string{"a\x1b\tb"}, Next: []string{"chmod"}},
		{ID: "1.2.1", Result: node.ControlManual},
		{ID: "2.1", Automated: true, Result: node.ControlUnknown},
		{ID: "2.2", Automated: true, Result: node.ControlPassed},
	}}
	var out strings.Builder
	printAudit(&out, r)
	for _, want := range []string{"1.1.1\tfail\t", "  a b\n", "next: chmod\n", "1 passed, 1 failed, 1 unknown, 1 manual"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q lacks %q", out.String(), want)
		}
	}
	const want = "this node fails 1.1.1\ncould not find out whether this node meets 2.1\ndo this"
	if got := auditFinding(r); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
