package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/fetch"
)

// Output gives a command its required -o flag.
func Output(cmd *cobra.Command, name *string, usage string) {
	cmd.Flags().VarP((*NotEmpty)(name), "output", "o", usage)
	_ = cmd.MarkFlagRequired("output")
}

// Networked gives a command the flags for reaching registries and web servers.
func Networked(cmd *cobra.Command, mirrors, caFiles, plainHTTP *[]string) *cobra.Command {
	flags := cmd.Flags()
	flags.StringArrayVar(mirrors, "mirror", nil,
		"`FROM=TO`: reach a registry or a URL prefix at another address (repeatable)")
	flags.StringArrayVar(caFiles, "ca-file", nil, "also trust the CAs in this PEM `file` (repeatable)")
	flags.StringArrayVar(plainHTTP, "plain-http", nil,
		"allow the registry at `HOST[:PORT]` to work without TLS (repeatable)")
	cmd.PreRunE = func(*cobra.Command, []string) error { // Here, a malformed value counts as wrong usage.
		_, err := fetch.New(fetch.Options{Mirrors: *mirrors, PlainHTTP: *plainHTTP})
		return err
	}
	return cmd
}
