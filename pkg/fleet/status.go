package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// nodeStatus is the part of `nodeinstall status --json` that a summary shows. Older nodes leave some of it out.
type nodeStatus struct {
	Bundle     string    `json:"bundle"`
	Kubernetes string    `json:"kubernetes"`
	Drift      []finding `json:"drift"`
	Health     []finding `json:"health"`
	Unknown    []finding `json:"unknown"`
	Next       string    `json:"next"`
}

type finding struct {
	What string `json:"what"`
}

func status(ctx context.Context, r *remote) (string, error) {
	out, err := r.run(ctx, shellquote.Join(paths.installed, "status", "--json"), nil)
	if err != nil && ctx.Err() != nil {
		return "", errInterrupted
	}
	return summarize(out), err
}

// summarize words a node's status, given as JSON, on one line.
func summarize(out string) string {
	var s nodeStatus
	start := max(0, strings.Index(out, "{")) // Login scripts may print first.
	if json.Unmarshal([]byte(out[start:]), &s) != nil {
		return ""
	}
	summary := fmt.Sprintf("%s, Kubernetes %s", s.Bundle, s.Kubernetes)
	summary += count(slices.Concat(s.Drift, s.Health), "faults")
	summary += count(s.Unknown, "unknown")
	if s.Next != "" {
		summary += "; next: " + strings.ReplaceAll(strings.TrimSpace(s.Next), "\n", "; ")
	}
	return summary
}

func count(findings []finding, kind string) string {
	if len(findings) == 0 {
		return ""
	}
	first, _, _ := strings.Cut(findings[0].What, "\n")
	return fmt.Sprintf("; %d %s, the first: %s", len(findings), kind, first)
}
