package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/fleet"
)

func fleetCommand() *cobra.Command {
	reset := cli.Destructive(&cobra.Command{Use: "reset", Short: "Reset every node", Example: "  nodeinstall fleet reset --site site --yes", Args: cli.Args()})
	return group("fleet", "Run the node commands on all nodes over SSH",
		fleetUpCommand(),
		fleetUpgradeCommand(),
		fleetRun(&cobra.Command{Use: "status", Short: "Show every node's status", Example: "  nodeinstall fleet status --site site", Args: cli.Args()},
			func(ctx context.Context, _ string, opts fleet.Options) ([]fleet.Outcome, error) {
				return fleet.Status(ctx, opts)
			}),
		fleetRun(reset, func(ctx context.Context, _ string, opts fleet.Options) ([]fleet.Outcome, error) {
			if err := cli.Confirm(reset, resetQuestion(opts)); err != nil {
				return nil, err
			}
			return fleet.Reset(ctx, opts)
		}))
}

func resetQuestion(opts fleet.Options) string {
	nodes := "EVERY node of the site in " + opts.Site
	if len(opts.Nodes) > 0 {
		nodes = strings.Join(opts.Nodes, ", ")
	}
	return "Remove Kubernetes from " + nodes + "?"
}

func fleetUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "up SOURCE",
		Short:   "Install every node",
		Example: "  nodeinstall fleet up k8s.tar --site site --user admin",
		Args:    cli.Args("SOURCE"),
	}
	newCluster := cmd.Flags().Bool("new-cluster", false,
		"start a new, empty cluster even if a member of the old one does not answer")
	return fleetRun(cmd, func(ctx context.Context, source string, opts fleet.Options) ([]fleet.Outcome, error) {
		opts.NewCluster = *newCluster
		return fleet.Up(ctx, source, opts)
	})
}

func fleetUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade SOURCE",
		Short: "Upgrade every node",
		Long: `Copy the bundle to every node, and then upgrade them in turn. The nodes go on
if a connection is lost; run the command again to follow them. After a failure
or Ctrl-C, each node finishes the task in hand and stops.`,
		Example: "  nodeinstall fleet upgrade k8s-new.tar --site site\n  nodeinstall fleet upgrade --abort --site site",
	}
	kits := cmd.Flags().Bool("kits", false, "also send each node its kit, to correct a stopped upgrade")
	abort := cmd.Flags().Bool("abort", false, "abandon a stopped upgrade; takes no SOURCE")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !*abort {
			return cli.Args("SOURCE")(cmd, args)
		}
		if len(args) > 0 || *kits || cmd.Flags().Changed("waive") {
			return errors.New("--abort takes no SOURCE, --kits or --waive; leave them out to abandon the upgrade")
		}
		return nil
	}
	return fleetRun(cmd, func(ctx context.Context, source string, opts fleet.Options) ([]fleet.Outcome, error) {
		if *abort {
			return fleet.AbortUpgrade(ctx, opts)
		}
		opts.Kits = *kits
		return fleet.Upgrade(ctx, source, opts)
	})
}

func fleetRun(cmd *cobra.Command, run func(context.Context, string, fleet.Options) ([]fleet.Outcome, error)) *cobra.Command {
	var opts fleet.Options
	flags := cli.Reporting(cmd).Flags()
	flags.StringVar(&opts.Site, "site", "", "the site `folder`")
	flags.StringVar(&opts.User, "user", "", "log in under this `name`; any but root needs sudo without a password")
	flags.StringVar(&opts.SSHConfig, "ssh-config", "", "ssh's configuration `file`")
	flags.StringArrayVar(&opts.SSHOptions, "ssh-option", nil, "pass this `option` to ssh -o (repeatable)")
	flags.BoolVar(&opts.ByName, "by-name", false, "connect to the nodes' names, not their addresses")
	flags.Var((*cli.Names)(&opts.Nodes), "nodes", "only the nodes with these `names`")
	_ = cmd.MarkFlagRequired("site")
	opts.Passphrase = passphrase(cmd, false)
	if strings.HasSuffix(cmd.Use, "SOURCE") {
		flags.IntVar(&opts.Parallel, "parallel", fleet.DefaultParallel, "how many nodes to copy to at once")
		flags.DurationVar(&opts.Timeout, "timeout", 0, "how long a node waits for any one thing (default: the node command's)")
		flags.Var((*checkNames)(&opts.Waive), "waive", "accept the findings of these preflight checks")
		cli.Networked(cmd, &opts.Network.Mirrors, &opts.Network.CAFiles, &opts.Network.PlainHTTP)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Progress = cmd.ErrOrStderr()
		outcomes, err := run(cmd.Context(), optional(args), opts)
		if err != nil {
			return err
		}
		failed := slices.ContainsFunc(outcomes, func(o fleet.Outcome) bool { return o.Error != "" })
		const advice = "not every node succeeded; fix the causes above and run the command again"
		return report(cmd, outcomes, failed, advice, func(w io.Writer) {
			fmt.Fprintln(w, "NODE\tRESULT\tSENT\tTIME\tDETAIL")
			for _, o := range outcomes {
				fmt.Fprintf(w, "%s\t%s\t%s\t%.0fs\t%s\n", o.Node, map[bool]string{true: "ok", false: "FAILED"}[o.Error == ""], ui.Size(o.Sent), o.Seconds, o.Summary)
			}
			for _, o := range outcomes {
				if o.Error != "" {
					fmt.Fprintf(w, "\n%s: %s\n", o.Node, o.Error)
				}
			}
		})
	}
	return cmd
}
