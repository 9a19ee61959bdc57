package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
)

const goesOn = `

The nodes do the work themselves. It goes on if this command or this control
plane stops; the same command, or "cluster wait", attaches to it again.`

func clusterCommand() *cobra.Command {
	return group("cluster", "Look after all nodes from one control plane, with no SSH",
		clusterStatusCommand(), clusterLoadCommand(), clusterUnloadCommand(), clusterUpgradeCommand(),
		clusterApplyCommand(), clusterWaitCommand(), clusterCancelCommand())
}

type clusterRun func(context.Context, []string, node.Options) (*node.ClusterResult, error)

func clusterLoadCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:     "load SOURCE",
		Short:   "Add an application-only bundle to every node",
		Long:    "Add an application-only bundle to every node, and apply its add-ons." + goesOn,
		Example: "  sudo nodeinstall cluster load apps.tar --values db=secrets.yaml",
		Args:    cli.Args("SOURCE"),
	})
	order(cmd, func(ctx context.Context, args []string, opts node.Options) (*node.ClusterResult, error) {
		if err := confirmLoad(cmd, opts); err != nil {
			return nil, err
		}
		return node.ClusterLoad(ctx, args[0], opts)
	}).network().waive().timeout(node.DefaultTimeout).loading()
	return cmd
}

func clusterUnloadCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:     "unload NAME",
		Short:   "Remove an application-only bundle from the cluster and every node",
		Long:    "Remove a bundle's add-ons, and then its images and files. What holds data stays." + goesOn,
		Example: "  sudo nodeinstall cluster unload shop",
		Args:    cli.Args("NAME"),
	})
	order(cmd, func(ctx context.Context, args []string, opts node.Options) (*node.ClusterResult, error) {
		if err := confirmUnload(cmd, opts, args[0]); err != nil {
			return nil, err
		}
		return node.ClusterUnload(ctx, args[0], opts)
	}).timeout(node.DefaultTimeout).unloading()
	return cmd
}

func clusterUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade SOURCE",
		Short: "Move every node to a newer bundle, or give an upgrade up",
		Long: `Move every node to a newer bundle, full or delta, with that bundle's installer.
If the upgrade stops, run it again with a corrected bundle or --kit, or go back
with --abort.` + goesOn,
		Example: "  sudo nodeinstall cluster upgrade k8s-new.tar\n  sudo nodeinstall cluster upgrade --abort",
	}
	abort := abortFlag(cmd)
	order(cmd, func(ctx context.Context, args []string, opts node.Options) (*node.ClusterResult, error) {
		if *abort {
			return node.ClusterAbortUpgrade(ctx, opts)
		}
		return node.ClusterUpgrade(ctx, args[0], opts)
	}).kit().network().waive().timeout(node.DefaultTimeout)
	cmd.Flag("kit").Usage = "also give each node its kit from this `folder`, to correct a stopped upgrade"
	cmd.MarkFlagsMutuallyExclusive("abort", "kit")
	return cmd
}

func clusterApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply KITS",
		Short: "Give every node its new kit",
		Long: `Give every node its own kit from a folder: the servers one at a time, then one
worker, then the others. A kit that fails is undone, and goes no further.` + goesOn,
		Example: "  sudo nodeinstall cluster apply site/kits",
		Args:    cli.Args("KITS"),
	}
	o := order(cmd, func(ctx context.Context, args []string, opts node.Options) (*node.ClusterResult, error) {
		opts.Kit = args[0]
		return node.ClusterApply(ctx, opts)
	}).waive().timeout(node.DefaultTimeout)
	o.Passphrase = passphrase(cmd, false)
	return cmd
}

func clusterWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait",
		Short:   "Follow the latest operation to its end, from any control plane",
		Example: "  sudo nodeinstall cluster wait",
		Args:    cli.Args(),
	}
	following(cmd, func(ctx context.Context, _ []string, opts node.Options) (*node.ClusterResult, error) {
		return node.ClusterWait(ctx, opts)
	}, (*node.ClusterResult).OK)
	return cmd
}

func clusterCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel",
		Short:   "Stop the running operation, without cutting a restart short",
		Example: "  sudo nodeinstall cluster cancel",
		Args:    cli.Args(),
	}
	following(cmd, func(ctx context.Context, _ []string, opts node.Options) (*node.ClusterResult, error) {
		r, err := node.ClusterCancel(ctx, opts)
		if err == nil && r.Next != "" {
			fmt.Fprintln(opts.Progress, "note:", r.Next)
		}
		return r, err
	}, func(*node.ClusterResult) bool { return true })
	return cmd
}

// order makes a command of an operation that changes the cluster.
func order(cmd *cobra.Command, run clusterRun) *options {
	o := following(cmd, run, (*node.ClusterResult).OK)
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "show the plan and this node's changes, and change nothing")
	return o
}

func following(cmd *cobra.Command, run clusterRun, succeeded func(*node.ClusterResult) bool) *options {
	o := &options{cmd: cli.Reporting(cmd)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := run(cmd.Context(), args, o.get())
		if err != nil {
			return err
		}
		finding := fmt.Sprintf("`%s` has not succeeded\n%s", r.Operation,
			cmp.Or(r.Next, "fix the cause and run the command again"))
		return report(cmd, r, !succeeded(r), finding, func(w io.Writer) { printClusterResult(w, r) })
	}
	return o
}

func printClusterResult(w io.Writer, r *node.ClusterResult) {
	switch {
	case r.Operation == "":
		fmt.Fprintln(w, "the cluster has had no operation")
		return
	case r.Plan != nil:
		printPlan(w, r)
		return
	}
	// Nodes that end alike share a line, so that a cause is not lost among a hundred repeats.
	var endings []node.ClusterNodeResult
	names := map[node.ClusterNodeResult][]string{}
	for _, n := range r.Nodes {
		ending := node.ClusterNodeResult{Result: n.Result, Error: n.Error}
		if !slices.Contains(endings, ending) {
			endings = append(endings, ending)
		}
		names[ending] = append(names[ending], n.Name)
	}
	for _, ending := range endings {
		fmt.Fprintf(w, "%s: %s\n", strings.Join(names[ending], ", "), describeEnding(ending))
	}
	fmt.Fprintf(w, "%s: %s\n", r.Operation, r.State)
}

func describeEnding(n node.ClusterNodeResult) string {
	switch {
	case n.Error != "":
		return "failed: " + strings.ReplaceAll(n.Error, "\n", "\n  ")
	case n.Result == "away":
		return "does not answer, and catches up when it returns"
	}
	return n.Result
}

func printPlan(w io.Writer, r *node.ClusterResult) {
	if len(r.Changes) > 0 {
		fmt.Fprintln(w, "on this node:")
		printChanges(w, r.Changes)
	}
	fmt.Fprintf(w, "the plan of %s:\n", r.Operation)
	for i, line := range r.Plan {
		fmt.Fprintf(w, "  %d. %s\n", i+1, line)
	}
	fmt.Fprintln(w, "dry run: nothing was changed")
}
