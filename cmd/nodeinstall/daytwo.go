package main

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade SOURCE",
		Short: "Move the cluster to a newer bundle, or give an upgrade up",
		Long: `Move this node to a newer bundle, full or delta. Start it on every node, in any
order; the nodes take turns by themselves. If an upgrade stops, run it again
with a corrected bundle or --kit, or go back with --abort on every node.`,
		Example: `  sudo nodeinstall upgrade k8s-new.tar
  sudo nodeinstall upgrade k8s-new.tar --kit site/kits
  sudo nodeinstall upgrade --abort`,
	}
	abort := abortFlag(cmd)
	var o *options
	run := func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		// fleet sends this signal, to stop an upgrade without cutting a task short.
		stop, cancel := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
		defer cancel()
		if !*abort {
			opts.Stop = stop.Done()
			return node.Upgrade(ctx, args[0], opts)
		}
		o.done = "aborted the upgrade"
		if !cmd.Flags().Changed("timeout") {
			opts.Timeout = node.DefaultTimeout
		}
		return node.AbortUpgrade(ctx, opts)
	}
	o = operation(cmd, "did its part of the upgrade", run).kit().network().waive().timeout(node.DefaultUpgradeTimeout)
	cmd.MarkFlagsMutuallyExclusive("abort", "kit")
	return cmd
}

// abortFlag has a command take either SOURCE or --abort.
func abortFlag(cmd *cobra.Command) *bool {
	abort := cmd.Flags().Bool("abort", false, "go back to the bundle from before an unfinished upgrade; takes no SOURCE")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *abort {
			return cli.Args()(cmd, args)
		}
		return cli.Args("SOURCE")(cmd, args)
	}
	return abort
}

func removeCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:     "remove NODE",
		Short:   "Take another node, dead or alive, out of Kubernetes and etcd",
		Example: "  sudo nodeinstall remove w2",
		Args:    cli.Args("NODE"),
	})
	operation(cmd, "removed the node", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		if err := confirmed(cmd, opts, "Drain "+args[0]+" and take it out of the cluster?"); err != nil {
			return nil, err
		}
		return node.Remove(ctx, args[0], opts)
	}).timeout(node.DefaultTimeout)
	return cmd
}
