// Command bundle pins and packs everything that an air-gapped Kubernetes needs.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
)

func main() { os.Exit(cli.Main(root())) }

func root() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Pin and pack Kubernetes and applications for a site with no internet",
		Example: `  bundle init
  bundle lock
  bundle build -o k8s.tar`,
	}
	cmd.AddCommand(initCommand(), lockCommand(), buildCommand(), verifyCommand(), inspectCommand())
	return cmd
}
