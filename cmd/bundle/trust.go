package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

func keygenCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "keygen -o NAME",
		Short: "Write a signing key pair, NAME.key and NAME.pub",
		Example: `  bundle keygen -o release
  COSIGN_PASSWORD=... bundle keygen -o release   # encrypt the private key`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			pair, err := bundler.Keygen(name, password())
			if err != nil {
				return err
			}
			return cli.Report(cmd, pair, func(w io.Writer) {
				fmt.Fprintf(w, "wrote %s; keep it secret\nwrote %s; give it to the sites\n", pair.Private, pair.Public)
			})
		},
	}
	cli.Output(cmd, &name, "the files' `name`, without .key or .pub")
	return cli.Reporting(cmd)
}

func signCommand() *cobra.Command {
	var to bundler.Destination
	cmd := &cobra.Command{
		Use:   "sign SOURCE --key KEY",
		Short: "Sign a bundle and its checksum file",
		Example: `  bundle sign k8s.tar --key release.key
  bundle sign k8s.tar --key cosign.key -o signed/k8s.tar`,
		Args: cli.Args("SOURCE"),
	}
	keyFlag(cmd, &to)
	_ = cmd.MarkFlagRequired("key")
	return rewriting(cmd, &to)
}

func sbomCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "sbom SOURCE",
		Short: "List a bundle's images and files as SPDX JSON",
		Example: `  bundle sbom k8s.tar -o k8s.spdx.json
  SOURCE_DATE_EPOCH=0 bundle sbom k8s.tar   # with a fixed date`,
		Args: cli.Args("SOURCE"),
	}
	cmd.Flags().VarP((*cli.OutputFile)(&output), "output", "o", "the `file` to write (default: standard output)")
	return reading(cmd, &archive.Network{}, func(b *archive.Bundle, args []string) error {
		created := time.Now()
		if text := os.Getenv("SOURCE_DATE_EPOCH"); text != "" {
			seconds, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return cli.Usagef("SOURCE_DATE_EPOCH is %q, not a number of seconds", text)
			}
			created = time.Unix(seconds, 0)
		}
		data, err := bundler.SBOM(b, created)
		if err != nil {
			return err
		}
		if output == "" {
			_, err = cmd.OutOrStdout().Write(data)
			return err
		}
		source, _ := os.Stat(args[0])
		if target, err := os.Stat(output); err == nil && os.SameFile(source, target) {
			return cli.Usagef("%s is the bundle; choose another name for its SBOM", output)
		}
		return atomicfile.Write(output, data, 0o644)
	})
}
