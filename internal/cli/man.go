//go:build man

package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/kubeferry/kubeferry/internal/version"
)

// addMan adds the command that packaging uses. Released programs are built without it.
func addMan(root *cobra.Command) {
	root.DisableAutoGenTag = true
	root.AddCommand(&cobra.Command{Use: "man DIR", Hidden: true, Args: Args("DIR"), RunE: func(_ *cobra.Command, args []string) error {
		return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "kubeferry " + version.Number}, args[0])
	}})
}
