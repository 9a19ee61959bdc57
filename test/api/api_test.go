// Package api pins the part of the released API that compare.sh cannot compare:
// aliases of internal types. They may move and gain fields, but lose nothing.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/pkg/node"
)

// `go vet` compiles these, so `make lint` fails if one changes.
var (
	_ func(context.Context, string, node.Options) ([]node.Finding, error) = node.Preflight

	_ = node.Result{Changes: []node.Change{}, Phases: []node.Phase{}}
	_ = node.Status{Drift: []node.Change{}, Health: []node.Change{}}
	_ = []*string{
		&new(node.Change).Step, &new(node.Change).What, &new(node.Change).Diff, &new(node.Phase).Name,
		&new(node.Finding).Check, &new(node.Finding).Severity, &new(node.Finding).Problem, &new(node.Finding).Fix,
	}
	_ *float64     = &new(node.Phase).Seconds
	_ fmt.Stringer = node.Finding{}

	// They are comparable.
	_ map[node.Change]bool
	_ map[node.Phase]bool
	_ map[node.Finding]bool
)

func TestAliasedTypesKeepTheirJSONFields(t *testing.T) {
	for value, want := range map[any]map[string]any{
		node.Change{Step: "s", What: "w", Diff: "d"}: {"step": "s", "what": "w", "diff": "d"},
		node.Phase{Name: "n", Seconds: 1.5}:          {"name": "n", "seconds": 1.5},
		node.Finding{Check: "c", Severity: "s", Problem: "p", Fix: "f"}: {
			"check": "c", "severity": "s", "problem": "p", "fix": "f",
		},
	} {
		encoded, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		var got map[string]any
		if err := json.Unmarshal(encoded, &got); err != nil {
			t.Fatal(err)
		}
		for name := range want {
			if diff := cmp.Diff(want[name], got[name]); diff != "" {
				t.Errorf("%T.%s: %s", value, name, diff)
			}
		}
	}
}
