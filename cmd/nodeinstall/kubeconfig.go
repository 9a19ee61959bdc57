package main

import (
	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func kubeconfigCommand() *cobra.Command {
	var output string
	var id node.Identity
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for the administrator or a named user; it holds a key",
		Example: `  sudo nodeinstall kubeconfig -o admin.kubeconfig
  sudo nodeinstall kubeconfig --user dev1 --group developers --validity 8h -o dev1.kubeconfig`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			data, err := issueKubeconfig(cmd, id)
			if err != nil {
				return err
			}
			if output != "" {
				return atomicfile.WriteSecret(output, data)
			}
			_, err = cmd.OutOrStdout().Write(data)
			return err
		},
	}
	flags := cmd.Flags()
	flags.VarP((*cli.OutputFile)(&output), "output", "o", "write it to this `file`, with mode 0600")
	flags.StringVar(&id.User, "user", "", "issue it to this `name`, which has only the rights that RBAC gives it")
	flags.StringArrayVar(&id.Groups, "group", nil, "with --user, the `name` of one of its groups; repeat it for more")
	flags.DurationVar(&id.Validity, "validity", 0, "with --user, how long it lasts (default 8h)")
	return cmd
}

// issueKubeconfig goes by which flags were given, so that an empty --user never yields an administrator.
func issueKubeconfig(cmd *cobra.Command, id node.Identity) ([]byte, error) {
	given := cmd.Flags().Changed
	switch {
	case given("validity") && id.Validity <= 0:
		return nil, cli.Usagef("--validity is a time such as 30m or 8h, not %s", id.Validity)
	case given("user"):
		return node.KubeconfigFor(cmd.Context(), id)
	case given("group") || given("validity"):
		return nil, cli.Usagef("--group and --validity need --user")
	}
	return node.Kubeconfig()
}
