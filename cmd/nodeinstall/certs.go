package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func certsCommand() *cobra.Command {
	return group("certs", "Check and renew certificates, and replace the CAs", certsCheckCommand(), renewCommand(), rotateCommand())
}

func certsCheckCommand() *cobra.Command {
	var within time.Duration
	cmd := cli.Reporting(&cobra.Command{
		Use:     "check",
		Short:   "List this node's certificates; exit 1 if one ends soon",
		Example: "  sudo nodeinstall certs check --within 720h",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := node.Certificates()
			if err != nil {
				return err
			}
			soon := slices.ContainsFunc(list, func(c node.Certificate) bool { return time.Until(c.Expires) < within })
			return report(cmd, list, soon, fmt.Sprintf("a certificate ends within %s; run `nodeinstall certs renew`, or for a CA `certs rotate-ca`", within), func(w io.Writer) {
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
stage, run it once with --site, then on every node with --kit.`,
		Example: "  nodeinstall certs rotate-ca --site site\n  sudo nodeinstall certs rotate-ca --kit site/kits",
		Args:    cli.Args(),
	}
	dir := cmd.Flags().String("site", "", "move this site `folder` to the next stage, and rewrite its kits")
	file := cmd.Flags().String("cluster", "", "with --site, a cluster `file` that names the site's own new CAs")
	o := operation(cmd, "took the stage", func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		return node.RotateCA(ctx, opts)
	}).kit().timeout(node.DefaultTimeout)
	cmd.MarkFlagsOneRequired("site", "kit")
	cmd.MarkFlagsMutuallyExclusive("site", "kit")
	cmd.MarkFlagsMutuallyExclusive("cluster", "kit")
	onNode := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *dir == "" {
			return onNode(cmd, args)
		}
		var c *cluster.Cluster
		if *file != "" {
			if c, err = cluster.Load(*file); err != nil {
				return err
			}
		}
		result, err := site.RotateCA(cmd.Context(), c, site.Options{Dir: *dir, Passphrase: o.Passphrase, DryRun: o.DryRun})
		if err != nil {
			return err
		}
		return cli.Report(cmd, result, func(w io.Writer) {
			if o.DryRun {
				fmt.Fprint(w, "dry run: the next is ")
			}
			fmt.Fprintf(w, "stage %s\non every node, run `nodeinstall certs rotate-ca --kit KITS`", map[string]string{
				"trust-both": "1 of 3, trust both CAs", "reissue": "2 of 3, reissue from the new CAs", "": "3 of 3, drop the old CAs",
			}[result.Rotation])
			if result.Rotation != "" {
				fmt.Fprint(w, "; only when all have finished, run this command again")
			}
			fmt.Fprintln(w)
		})
	}
	return cmd
}
