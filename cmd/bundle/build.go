package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

func initCommand() *cobra.Command {
	var path, kubernetes string
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented bundle.yaml",
		Example: "  bundle init --kubernetes v1.35.8",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := bundler.Init(path, kubernetes); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %s; next, run `bundle lock`\n", path)
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "file", "f", "bundle.yaml", "the spec to write")
	cmd.Flags().StringVar(&kubernetes, "kubernetes", "", "an exact Kubernetes `version` (default: the default release)")
	return cmd
}

func projectFlags(cmd *cobra.Command, o *bundler.Options) *cobra.Command {
	cmd.Flags().StringVarP(&o.Spec, "file", "f", "bundle.yaml", "the spec")
	cmd.Flags().StringVar(&o.Lock, "lock", "", "the lock `file` (default: images.lock beside the spec)")
	cmd.Flags().StringVar(&o.Cache, "cache", "", "the `folder` for downloads (default: kubeferry in your cache folder)")
	cmd.Flags().BoolVar(&o.Offline, "offline", false, "use only the lock and the cache")
	return cli.Reporting(cli.Networked(cmd, &o.Mirrors, &o.CAFiles, &o.PlainHTTP))
}

func lockCommand() *cobra.Command {
	var o bundler.LockOptions
	cmd := &cobra.Command{
		Use:   "lock",
		Short: "Pin every image and file in images.lock",
		Example: `  bundle lock            # pin what is new; keep existing pins
  bundle lock --update   # follow tags that have moved
  bundle lock --check    # in CI: exit 1 if the lock is stale or upstream differs`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			result, err := bundler.Lock(cmd.Context(), o)
			if err != nil {
				return err
			}
			err = cli.Report(cmd, result, func(w io.Writer) { listChanges(w, result.Changes, result.Path+" is up to date") })
			if err == nil && o.Check && len(result.Changes) > 0 {
				return errors.New("the lock no longer matches its sources; to accept the changes, run `bundle lock --update`")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&o.Update, "update", false, "let existing pins move")
	cmd.Flags().BoolVar(&o.Check, "check", false, "write nothing; compare the lock with the spec and with upstream")
	cmd.MarkFlagsMutuallyExclusive("update", "check")
	return projectFlags(cmd, &o.Options)
}

func buildCommand() *cobra.Command {
	var o bundler.BuildOptions
	cmd := &cobra.Command{
		Use:   "build -o FILE",
		Short: "Build the archive that the lock describes",
		Example: `  bundle build -o k8s.tar
  bundle build -o k8s.tar --key release.key --split 4GiB
  bundle build -o update.tar --since k8s.tar
  bundle build -o k8s.tar --mirror registry.k8s.io=mirror.example.com/k8s`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			written, err := bundler.Build(cmd.Context(), o)
			return reportWritten(cmd, written, err)
		},
	}
	cli.Output(cmd, &o.Output, "the archive `file` to write")
	keyFlag(cmd, &o.Destination)
	splitFlag(cmd, "split", &o.Destination)
	cmd.Flags().Var((*cli.NotEmpty)(&o.Since), "since", "leave out what nodes have from this earlier `bundle`")
	cmd.Flags().StringVar(&o.Installers, "installers", "", "the `folder` of nodeinstall-linux-ARCH (default: found beside this program)")
	return projectFlags(cmd, &o.Options)
}

func reportWritten(cmd *cobra.Command, written *bundler.Written, err error) error {
	if err != nil {
		return err
	}
	return cli.Report(cmd, written, func(w io.Writer) {
		for _, f := range written.Files {
			fmt.Fprintln(w, "wrote", f)
		}
		fmt.Fprintf(w, "bundle %s (%s)\n", written.Digest, ui.Size(written.Size))
	})
}
