package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up [SOURCE]",
		Short: "Make this host a node",
		Long: `Make this host the node that its kit describes. Run it on every node, in any
order. With no kit, the host becomes a cluster by itself. Run it again to finish
an install that was cut short, or to apply an edited cluster file's kit.

SOURCE is a bundle, its first part, an https:// URL or an oci:// reference. With
--kit and no SOURCE, a new node fetches the bundle from the cluster.`,
		Example: `  sudo nodeinstall up k8s.tar
  sudo nodeinstall up k8s.tar --kit site/kits --dry-run
  sudo ./nodeinstall up --kit w3.kit`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && cmd.Flags().Changed("kit") {
				return nil
			}
			return cli.Args("SOURCE")(cmd, args)
		},
	}
	o := operation(cmd, "up", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		return node.Up(ctx, optional(args), opts)
	}).kit().network().waive().address().timeout(node.DefaultTimeout)
	cmd.Flags().BoolVar(&o.NewCluster, "new-cluster", false,
		"start an empty cluster, although an etcd node that does not answer may hold an earlier one's data")
	return cmd
}

func optional(args []string) string { return append(args, "")[0] }

func repairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "repair [SOURCE]",
		Short:   "Fix what status finds, from this node's or another's copy of the bundle",
		Example: "  sudo nodeinstall repair",
		Args:    cobra.MaximumNArgs(1),
	}
	operation(cmd, "repaired", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		return node.Repair(ctx, optional(args), opts)
	}).kit().network().timeout(node.DefaultTimeout)
	return cmd
}

func resetCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:     "reset",
		Short:   "Undo the install on this host; etcd's data is moved aside",
		Example: "  sudo nodeinstall reset --yes",
		Args:    cli.Args(),
	})
	operation(cmd, "reset", func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		if err := confirmed(cmd, opts, "Stop every pod on this host and remove Kubernetes from it?"); err != nil {
			return nil, err
		}
		return node.Reset(ctx, opts)
	})
	return cmd
}

func preflightCommand() *cobra.Command {
	o := &options{cmd: cli.Reporting(&cobra.Command{
		Use:     "preflight [SOURCE]",
		Short:   "Check whether this host can become a node",
		Example: "  sudo nodeinstall preflight k8s.tar --kit site/kits",
		Args:    cobra.MaximumNArgs(1),
	})}
	o.cmd.RunE = func(cmd *cobra.Command, args []string) error {
		findings, err := node.Preflight(cmd.Context(), optional(args), o.get())
		if err != nil {
			return err
		}
		err = cli.Report(cmd, findings, func(w io.Writer) {
			for _, f := range findings {
				fmt.Fprintln(w, f)
			}
			if preflight.Verdict(findings) == nil {
				fmt.Fprintln(w, "this host passes preflight")
			}
		})
		if err != nil {
			return err
		}
		return preflight.Verdict(findings)
	}
	return o.kit().network().waive().address().cmd
}

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve NAME", Short: "Run one of a node's own services", Hidden: true, Args: cli.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return node.Serve(cmd.Context(), args[0], cmd.ErrOrStderr())
		},
	}
}
