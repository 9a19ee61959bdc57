package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func clusterStatusCommand() *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use:     "status",
		Short:   "Show every node's versions, health, drift, certificates, last backup and applications",
		Example: "  sudo nodeinstall cluster status --json",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := node.InspectCluster(cmd.Context())
			if err != nil {
				return err
			}
			finding := "not every node is known to be healthy"
			if s.OperationState == "running" {
				finding += "; an operation is under way, which `nodeinstall cluster wait` follows"
			}
			return report(cmd, s, !s.OK(), finding, func(w io.Writer) { printClusterStatus(w, s) })
		},
	})
}

func printClusterStatus(w io.Writer, s *node.ClusterStatus) {
	fmt.Fprintln(w, "NODE\tROLES\tKUBERNETES\tETCD\tKUBEFERRY\tHEALTH\tDRIFT\tCERTIFICATES\tLAST BACKUP\tAPPLICATIONS")
	for _, n := range s.Nodes {
		cells := append([]string{n.Name, ui.Join(n.Roles)}, statusCells(n.Status)...)
		for i, cell := range cells {
			cells[i] = cmp.Or(plain(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	for _, n := range s.Nodes {
		for _, finding := range findingsOf(n) {
			fmt.Fprintf(w, "%s: %s\n", n.Name, plain(finding))
		}
	}
	if s.Operation != "" {
		fmt.Fprintf(w, "the latest operation is `%s`: %s\n", s.Operation, s.OperationState)
	}
}

func statusCells(s *node.Status) []string {
	if s == nil {
		return []string{"", "", "", "unknown", "", "", "", ""}
	}
	health, drift := "ok", "none"
	switch {
	case len(s.Health) > 0:
		health = "unhealthy"
	case s.Unfinished != "":
		health = "unfinished"
	case len(s.Unknown) > 0:
		health = "unknown"
	}
	if len(s.Drift) > 0 {
		drift = fmt.Sprint(len(s.Drift))
	}
	var certificates, backup string
	if len(s.Certificates) > 0 {
		certificates = fmt.Sprintf("%d days", max(0, int(time.Until(firstToExpire(s).Expires).Hours()/24)))
	}
	if !s.LastBackup.IsZero() {
		backup = s.LastBackup.Format(time.RFC3339)
	} else if s.Etcd != "" {
		backup = "none"
	}
	var applications []string
	for _, a := range s.Applications {
		applications = append(applications, a.Name)
	}
	return []string{s.Kubernetes, s.Etcd, s.Kubeferry, health, drift, certificates, backup, ui.Join(applications)}
}

func findingsOf(n node.ClusterNodeStatus) []string {
	findings := append([]string{n.Error}, n.Behind...)
	if s := n.Status; s != nil {
		if s.Unfinished != "" {
			findings = append(findings, "its "+s.Unfinished+" has not finished")
		}
		for _, c := range slices.Concat(s.Health, s.Drift, s.Unknown) {
			findings = append(findings, c.What)
		}
		for _, note := range s.Notes {
			findings = append(findings, "note: "+note)
		}
	}
	return slices.DeleteFunc(append(findings, n.Next), func(finding string) bool { return finding == "" })
}

// plain puts another node's words on one line, and keeps them from steering the terminal.
func plain(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ReplaceAll(text, "\n", "; "), unicode.IsControl), " ")
}
