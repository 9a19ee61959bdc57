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
		Long: `Pin and pack Kubernetes and applications for a site with no internet.

A SOURCE is an archive, its first part, an https:// URL or an oci:// reference.`,
		Example: `  bundle init               # write bundle.yaml
  bundle lock               # pin every image and file in images.lock
  bundle build -o k8s.tar   # carry this in, and run: nodeinstall up k8s.tar`,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		cmd.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, c := range commands {
			c.GroupID = title
			cmd.AddCommand(c)
		}
	}
	group("Make a bundle:", initCommand(), lockCommand(), buildCommand())
	group("Read a bundle:", verifyCommand(), inspectCommand(), diffCommand(), sbomCommand())
	group("Sign and carry a bundle:", keygenCommand(), signCommand(), splitCommand(), pushCommand(), pullCommand())
	return cmd
}
