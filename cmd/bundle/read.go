package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

// reading makes a command whose first argument is a bundle.
func reading(cmd *cobra.Command, network *archive.Network, run func(b *archive.Bundle, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b, err := archive.Open(cmd.Context(), args[0], *network)
		if err != nil {
			return err
		}
		return run(b, args)
	}
	return cli.Reporting(cli.Networked(cmd, &network.Mirrors, &network.CAFiles, &network.PlainHTTP))
}

func verifyCommand() *cobra.Command {
	var keys []string
	cmd := &cobra.Command{
		Use:     "verify SOURCE",
		Short:   "Check every byte of a bundle",
		Example: "  bundle verify /media/usb/k8s.tar\n  bundle verify /media/usb/k8s.tar.001 --key release.pub",
		Args:    cli.Args("SOURCE"),
	}
	cmd.Flags().StringArrayVar(&keys, "key", nil, "require a signature by this public key `file`, or by any of several")
	return reading(cmd, &archive.Network{}, func(b *archive.Bundle, _ []string) error {
		signature := "unsigned"
		if cmd.Flags().Changed("key") {
			if err := bundler.CheckSignature(b, keys...); err != nil {
				return err
			}
			signature = "signature verified"
		} else if b.Signed() {
			signature = "signature not checked without --key"
		}
		if err := b.Verify(cmd.Context(), cmd.ErrOrStderr()); err != nil {
			return err
		}
		s := bundler.Inspect(b)
		return cli.Report(cmd, s, func(w io.Writer) {
			fmt.Fprintf(w, "ok: bundle %s %s (%d artifacts, %s, %s)\n", s.Name, s.Digest, len(s.Artifacts), ui.Size(s.Size), signature)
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
	return reading(cmd, &archive.Network{}, func(b *archive.Bundle, _ []string) error {
		s := bundler.Inspect(b)
		return cli.Report(cmd, s, func(w io.Writer) {
			fmt.Fprintf(w, "Name:\t%s\nDigest:\t%s\nSize:\t%s\nPlatforms:\t%s\n", s.Name, s.Digest, ui.Size(s.Size), strings.Join(s.Platforms, ", "))
			if s.Kubernetes != "" {
				fmt.Fprintf(w, "Kubernetes:\t%s\n", s.Kubernetes)
			}
			if len(s.Extras) > 0 {
				fmt.Fprintf(w, "Extras:\t%s\n", strings.Join(s.Extras, ", "))
			}
			fmt.Fprintf(w, "Release:\t%s\nSigned:\t%t\n", s.Release, s.Signed)
			if s.Base != "" {
				fmt.Fprintf(w, "Delta on:\t%s\n", s.Base)
			}
			fmt.Fprintln(w, "\nKIND\tNAME\tVERSION\tPLATFORM\tROLES\tSIZE\tUPSTREAM DIGEST")
			for _, a := range s.Artifacts {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%.19s\n", a.Kind, a.Name, a.Version, a.Platform, ui.Join(a.Roles), ui.Size(a.Size), a.Digest)
			}
		})
	})
}

func diffCommand() *cobra.Command {
	var network archive.Network
	var exitCode bool
	cmd := &cobra.Command{
		Use:     "diff OLD NEW",
		Short:   "Show what changed between two bundles or locks",
		Example: "  bundle diff old.tar new.tar\n  bundle diff k8s.tar images.lock --json",
		Args:    cli.Args("OLD", "NEW"),
		RunE: func(cmd *cobra.Command, args []string) error {
			changes, err := bundler.Diff(cmd.Context(), args[0], args[1], network)
			if err != nil {
				return err
			}
			err = cli.Report(cmd, changes, func(w io.Writer) { listChanges(w, changes, "no differences") })
			if err == nil && exitCode && len(changes) > 0 {
				return errors.New("they differ")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 1 if they differ")
	return cli.Reporting(cli.Networked(cmd, &network.Mirrors, &network.CAFiles, &network.PlainHTTP))
}

func listChanges(w io.Writer, changes []lock.Change, none string) {
	for _, c := range changes {
		fmt.Fprintln(w, c)
	}
	if len(changes) == 0 {
		fmt.Fprintln(w, none)
	}
}
