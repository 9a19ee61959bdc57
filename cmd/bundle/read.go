package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

// reading makes a command whose first argument is a bundle.
func reading(cmd *cobra.Command, run func(b *archive.Bundle, args []string) error) *cobra.Command {
	var network archive.Network
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b, err := archive.Open(cmd.Context(), args[0], network)
		if err != nil {
			return err
		}
		return run(b, args)
	}
	return cli.Reporting(cli.Networked(cmd, &network.Mirrors, &network.CAFiles))
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify SOURCE",
		Short:   "Check every byte of a bundle",
		Example: "  bundle verify /media/usb/k8s.tar",
		Args:    cli.Args("SOURCE"),
	}
	return reading(cmd, func(b *archive.Bundle, _ []string) error {
		if err := b.Verify(cmd.Context(), cmd.ErrOrStderr()); err != nil {
			return err
		}
		s := bundler.Inspect(b)
		return cli.Report(cmd, s, func(w io.Writer) {
			fmt.Fprintf(w, "ok: bundle %s %s (%d artifacts, %s)\n", s.Name, s.Digest, len(s.Artifacts), ui.Size(s.Size))
		})
	})
}

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect SOURCE",
		Short:   "List what a bundle holds",
		Example: "  bundle inspect k8s.tar\n  bundle inspect k8s.tar --json",
		Args:    cli.Args("SOURCE"),
	}
	return reading(cmd, func(b *archive.Bundle, _ []string) error {
		s := bundler.Inspect(b)
		return cli.Report(cmd, s, func(w io.Writer) {
			fmt.Fprintf(w, "Name:\t%s\nDigest:\t%s\nSize:\t%s\nPlatforms:\t%s\n", s.Name, s.Digest, ui.Size(s.Size), strings.Join(s.Platforms, ", "))
			if s.Kubernetes != "" {
				fmt.Fprintf(w, "Kubernetes:\t%s\n", s.Kubernetes)
			}
			fmt.Fprintln(w, "\nKIND\tNAME\tVERSION\tPLATFORM\tROLES\tSIZE\tUPSTREAM DIGEST")
			for _, a := range s.Artifacts {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%.19s\n", a.Kind, a.Name, a.Version, a.Platform, ui.Join(a.Roles), ui.Size(a.Size), a.Digest)
			}
		})
	})
}
