package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func importCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "import INVENTORY",
		Short: "Print a cluster file for a Kubespray inventory",
		Long: "Print a cluster file for a Kubespray inventory. INVENTORY is a file or a folder,\n" +
			"and its group_vars and host_vars are read too. Notes on stderr say what was left out.",
		Example: "  nodeinstall site import inventory/prod/inventory.ini --name prod > cluster.yaml",
		Args:    cli.Args("INVENTORY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, notes, err := site.Import(args[0], name)
			for _, note := range notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			if len(text) == 0 {
				return err
			}
			if _, writeErr := cmd.OutOrStdout().Write(text); writeErr != nil {
				return fmt.Errorf("print the cluster file: %w", writeErr)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&name, "name", "imported", "the cluster's `name`")
	return cmd
}
