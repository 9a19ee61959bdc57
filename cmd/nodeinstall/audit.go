package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func auditCommand() *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use:     "audit",
		Short:   "Show each control of the CIS Kubernetes Benchmark on this node, with its evidence",
		Example: "  sudo nodeinstall audit\n  sudo nodeinstall audit --json >cp1-audit.json",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := node.Audit(cmd.Context())
			if err != nil {
				return err
			}
			return report(cmd, r, !r.OK(), auditFinding(r), func(w io.Writer) { printAudit(w, r) })
		},
	})
}

func auditFinding(r *node.AuditReport) string {
	var lines []string
	if failed := r.With(node.ControlFailed); len(failed) > 0 {
		lines = append(lines, "this node fails "+strings.Join(failed, ", "))
	}
	if unknown := r.With(node.ControlUnknown); len(unknown) > 0 {
		lines = append(lines, "could not find out whether this node meets "+strings.Join(unknown, ", "))
	}
	return strings.Join(append(lines, r.Next), "\n")
}

func printAudit(w io.Writer, r *node.AuditReport) {
	fmt.Fprintf(w, "%s, on %s of %s (%s)\n\n", r.Benchmark, r.Node, r.Cluster, ui.Join(r.Roles))
	for _, c := range r.Controls {
		fmt.Fprintf(w, "%s\t%s\t%s\n", c.ID, c.Result, c.Title)
		for _, line := range c.Evidence {
			fmt.Fprintf(w, "\t\t  %s\n", plain(line))
		}
		for _, line := range c.Next {
			fmt.Fprintf(w, "\t\t  next: %s\n", plain(line))
		}
	}
	count := func(result node.ControlResult) int { return len(r.With(result)) }
	fmt.Fprintf(w, "\n%d passed, %d failed, %d unknown, %d manual\n",
		count(node.ControlPassed), count(node.ControlFailed), count(node.ControlUnknown), count(node.ControlManual))
}
