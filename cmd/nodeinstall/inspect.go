package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node"
)

// report prints a result, and then fails with the finding if there is one.
func report(cmd *cobra.Command, result any, negative bool, finding string, text func(io.Writer)) error {
	if err := cli.Report(cmd, result, text); err != nil || !negative {
		return err
	}
	var details strings.Builder
	text(&details)
	return reported{errors.New(finding), details.String()}
}

// reported is a negative finding. Its details have been printed already.
type reported struct {
	error
	details string
}

func checkCommand() *cobra.Command {
	o := &options{cmd: cli.Reporting(&cobra.Command{
		Use:     "check",
		Short:   "Test every API server, etcd, DNS and traffic between pods",
		Example: "  sudo nodeinstall check",
		Args:    cli.Args(),
	})}
	o.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tests, err := node.Check(cmd.Context(), o.get())
		if err != nil {
			return err
		}
		return report(cmd, tests, slices.ContainsFunc(tests, func(t node.Test) bool { return t.Error != "" }), "the cluster failed a test", func(w io.Writer) {
			for _, t := range tests {
				if t.Error == "" {
					fmt.Fprintln(w, "ok    ", t.Name)
				} else {
					fmt.Fprintf(w, "FAILED %s: %s\n", t.Name, strings.ReplaceAll(t.Error, "\n", "\n       "))
				}
			}
		})
	}
	return o.timeout(node.DefaultCheckTimeout).cmd
}

func statusCommand() *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use:     "status",
		Short:   "Compare this node with its bundle, and show its health",
		Example: "  sudo nodeinstall status --json",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := node.Inspect(cmd.Context())
			if err != nil {
				return err
			}
			finding := "this node has drifted or is unhealthy"
			if s.Unfinished != "" {
				finding = "this node's " + s.Unfinished + " has not finished"
			} else if len(s.Drift)+len(s.Health) == 0 {
				finding = "could not find out whether this node is healthy"
			}
			return report(cmd, s, !s.OK(), finding+"\n"+s.Next, func(w io.Writer) { printStatus(w, s) })
		},
	})
}

func firstToExpire(s *node.Status) node.Certificate {
	return slices.MinFunc(s.Certificates, func(a, b node.Certificate) int { return a.Expires.Compare(b.Expires) })
}

func printStatus(w io.Writer, s *node.Status) {
	next := firstToExpire(s)
	fmt.Fprintf(w, "node\t%s of %s\nroles\t%s\nbundle\t%s, Kubernetes %s, %s\n",
		s.Node, s.Cluster, ui.Join(s.Roles), s.Bundle, s.Kubernetes, s.Digest)
	if len(s.Extras) > 0 {
		fmt.Fprintf(w, "extras\t%s\n", strings.Join(s.Extras, ", "))
	}
	fmt.Fprintf(w, "certificates\tthe first to expire is %s, %s\n", next.Name, expiry(next))
	if s.Rotation > 0 {
		fmt.Fprintf(w, "CA rotation\tthis node has finished stage %d of 3\n", s.Rotation)
	}
	for _, section := range []struct {
		name, clean string
		changes     []node.Change
	}{{"health", "ok", s.Health}, {"drift", "none", s.Drift}, {"unknown", "", s.Unknown}} {
		if len(section.changes) == 0 && len(s.Unknown) == 0 && section.clean != "" {
			fmt.Fprintf(w, "%s\t%s\n", section.name, section.clean)
		}
		sameText := func(a, b node.Change) bool { return a.What == b.What } // One cause may fail many checks.
		for _, c := range slices.CompactFunc(slices.Clone(section.changes), sameText) {
			fmt.Fprintf(w, "%s\t%s\n", section.name, strings.ReplaceAll(c.What, "\n", "; "))
		}
	}
	for _, note := range s.Notes {
		fmt.Fprintf(w, "note\t%s\n", note)
	}
}

func expiry(c node.Certificate) string {
	switch left := time.Until(c.Expires); {
	case c.Expires.IsZero():
		return "missing or unreadable"
	case left < 0:
		return "expired " + c.Expires.Format(time.RFC3339)
	default:
		return fmt.Sprintf("%s, in %d days", c.Expires.Format(time.RFC3339), int(left.Hours()/24))
	}
}

func supportCommand() *cobra.Command {
	output := "kubeferry-support.tar.gz"
	cmd := &cobra.Command{
		Use:     "support",
		Short:   "Write an archive of logs, state and versions, with secrets removed",
		Example: "  sudo nodeinstall support -o cp1.tar.gz",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := atomicfile.Fill(output, 0o600, func(w io.Writer) error { return node.Support(cmd.Context(), w) }); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), output)
			return nil
		},
	}
	cmd.Flags().VarP((*cli.OutputFile)(&output), "output", "o", "the `file` to write")
	return cmd
}
