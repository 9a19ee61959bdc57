// Command nodeinstall turns a bundle into a Kubernetes node, and looks after it.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
)

func main() { os.Exit(cli.Main(root())) }

func root() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodeinstall",
		Short: "Install and look after Kubernetes nodes with no network",
		Example: `  sudo nodeinstall up k8s.tar                       # a cluster of this host alone
  nodeinstall site create cluster.yaml -o site      # or CAs and kits for many,
  sudo nodeinstall up k8s.tar --kit site/kits       # then this on each, in any order
  nodeinstall help                                  # the manual, which needs no network`,
	}
	cmd.AddCommand(
		siteCommand(), preflightCommand(), upCommand(), loadCommand(), unloadCommand(), appsCommand(),
		checkCommand(), statusCommand(), repairCommand(), kubeconfigCommand(),
		supportCommand(), resetCommand(), upgradeCommand(), certsCommand(), etcdCommand(), removeCommand(),
		auditCommand(), clusterCommand(), fleetCommand(), serveCommand())
	nameTopics(cmd)
	help := helpCommand()
	cmd.AddCommand(help)
	cmd.SetHelpCommand(help)
	return cmd
}

func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}
