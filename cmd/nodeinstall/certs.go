package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func certsCommand() *cobra.Command {
	return group("certs", "Check and renew certificates, and replace the CAs and keys",
		certsCheckCommand(), renewCommand(), rotateCommand(), rotateKeysCommand())
}

func certsCheckCommand() *cobra.Command {
	var within time.Duration
	cmd := cli.Reporting(&cobra.Command{
		Use:     "check",
		Short:   "List this node's certificates; exit 1 if one expires soon",
		Example: "  sudo nodeinstall certs check --within 720h",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := node.Certificates()
			if err != nil {
				return err
			}
			soon := slices.ContainsFunc(list, func(c node.Certificate) bool { return time.Until(c.Expires) < within })
			finding := fmt.Sprintf("a certificate expires within %s; "+
				"run `nodeinstall certs renew`, or for a CA `certs rotate-ca`", within)
			return report(cmd, list, soon, finding, func(w io.Writer) {
				for _, c := range list {
					fmt.Fprintf(w, "%s\t%s\t%s\n", c.Name, expiry(c), c.Path)
				}
			})
		},
	})
	cmd.Flags().DurationVar(&within, "within", 30*24*time.Hour, "how soon is soon")
	return cmd
}

func renewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "renew",
		Short:   "Renew this node's certificates, even after they have expired",
		Example: "  sudo nodeinstall certs renew\n  sudo nodeinstall certs renew --kit site/kits   # a worker that was off too long",
		Args:    cli.Args(),
	}
	due := cmd.Flags().Bool("due", false, "only if less than a third of their life is left")
	operation(cmd, "renewed", func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		return node.Renew(ctx, *due, opts)
	}).kit().timeout(node.DefaultTimeout)
	return cmd
}

func rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the CAs, in three stages, while the cluster serves",
		Long: `Replace the CAs in three stages: trust both, reissue, drop the old. For each
stage, run it once with --site, then on every node with --kit. With --stage, a
rerun repeats that stage and never moves on. If a CA has expired, --site
replaces all CAs in one step.`,
		Example: "  nodeinstall certs rotate-ca --site site --stage 1\n  sudo nodeinstall certs rotate-ca --kit site/kits",
		Args:    cli.Args(),
	}
	file := cmd.Flags().String("cluster", "", "with --site, a cluster `file` that names the site's own new CAs")
	rotate := func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		return node.RotateCA(ctx, opts)
	}
	inStages(operation(cmd, "finished this stage of CA rotation", rotate), func(opts site.Options) error {
		return rotateSite(cmd, *file, opts)
	})
	cmd.MarkFlagsMutuallyExclusive("cluster", "kit")
	return cmd
}
