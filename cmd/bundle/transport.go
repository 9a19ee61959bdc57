package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

// rewriting makes a command that saves its SOURCE again: by default, in place.
func rewriting(cmd *cobra.Command, to *bundler.Destination) *cobra.Command {
	cmd.Flags().StringVarP(&to.Output, "output", "o", "", "the archive `file` to write (default: the source's name)")
	return reading(cmd, &archive.Network{}, func(b *archive.Bundle, _ []string) error {
		name, size := b.Location()
		to.Output, to.PartSize = cmp.Or(to.Output, name), cmp.Or(to.PartSize, size)
		if to.Output == "" {
			return cli.Usagef("a remote bundle needs -o FILE")
		}
		written, err := bundler.Save(cmd.Context(), b, *to, cmd.ErrOrStderr())
		return reportWritten(cmd, written, err)
	})
}

func splitCommand() *cobra.Command {
	var to bundler.Destination
	cmd := &cobra.Command{
		Use:   "split SOURCE --size SIZE",
		Short: "Cut a bundle into parts, which are read in place",
		Example: `  bundle split k8s.tar --size 4GiB -o /media/usb/k8s.tar
  bundle split k8s.tar --size 700MB -o cds/k8s.tar --key release.key   # sign the parts' checksums`,
		Args: cli.Args("SOURCE"),
	}
	splitFlag(cmd, "size", &to)
	keyFlag(cmd, &to)
	_ = cmd.MarkFlagRequired("size")
	return rewriting(cmd, &to)
}

func pullCommand() *cobra.Command {
	var to bundler.Destination
	var network archive.Network
	cmd := &cobra.Command{
		Use:   "pull REF -o FILE",
		Short: "Copy a bundle from a registry or a web server",
		Example: `  bundle pull registry.example.com/bundles/k8s:v1 -o k8s.tar
  bundle pull https://files.example.com/k8s.tar -o k8s.tar --split 4GiB`,
		Args: cli.Args("REF"),
		RunE: func(cmd *cobra.Command, args []string) error {
			source := args[0]
			if !strings.Contains(source, "://") {
				source = "oci://" + source
			}
			b, err := archive.Open(cmd.Context(), source, network)
			if err != nil {
				return err
			}
			written, err := bundler.Save(cmd.Context(), b, to, cmd.ErrOrStderr())
			return reportWritten(cmd, written, err)
		},
	}
	cli.Output(cmd, &to.Output, "the archive `file` to write")
	splitFlag(cmd, "split", &to)
	return cli.Reporting(cli.Networked(cmd, &network.Mirrors, &network.CAFiles, &network.PlainHTTP))
}

func pushCommand() *cobra.Command {
	var o bundler.PushOptions
	var images bool
	cmd := &cobra.Command{
		Use:   "push SOURCE REF",
		Short: "Copy a bundle, or the images in it, to a registry",
		Example: `  bundle push k8s.tar registry.example.com/bundles/k8s:v1
  bundle push k8s.tar registry.example.com/mirror --images`,
		Args: cli.Args("SOURCE", "REF"),
	}
	cmd.Flags().BoolVar(&images, "images", false, "push each image, under its own path below REF")
	return reading(cmd, &o.Network, func(b *archive.Bundle, args []string) error {
		o.Progress = cmd.ErrOrStderr()
		if !images {
			pushed, err := bundler.Push(cmd.Context(), b, args[1], o)
			if err != nil {
				return err
			}
			return cli.Report(cmd, pushed, func(w io.Writer) { fmt.Fprintln(w, "pushed", pushed.Name, pushed.Digest) })
		}
		pushed, err := bundler.PushImages(cmd.Context(), b, args[1], o)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(pushed, func(p bundler.Pushed) bool { return p.Upstream != "" }) {
			fmt.Fprintln(o.Progress, "warning: this registry takes an upstream index only with all its platforms, so some tags name just "+
				"the bundle's; if pods name those images by their index digest, build with `wholeImages: true`")
		}
		return cli.Report(cmd, pushed, func(w io.Writer) {
			for _, p := range pushed {
				fmt.Fprintf(w, "pushed %s\t%s", p.Name, p.Digest)
				if p.Upstream != "" {
					fmt.Fprintf(w, "\t(part of %s)", p.Upstream)
				}
				fmt.Fprintln(w)
			}
		})
	})
}
