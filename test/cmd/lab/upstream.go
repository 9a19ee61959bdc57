package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/test/lab"
)

// releases takes Kubernetes versions with or without their v.
func releases(versions []string, etcd string) []lab.Release {
	if etcd != "" {
		etcd = "v" + strings.TrimPrefix(etcd, "v")
	}
	if len(versions) == 0 {
		return []lab.Release{{Etcd: etcd}}
	}
	var all []lab.Release
	for _, version := range versions {
		all = append(all, lab.Release{Kubernetes: "v" + strings.TrimPrefix(version, "v"), Etcd: etcd})
	}
	return all
}

func newPrepare() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prepare [VERSION...]",
		Short: "Build and cache everything for these Kubernetes versions (default " + lab.DefaultKubernetes + ")",
	}
	etcd := cmd.Flags().String("etcd", "", "an etcd `version` in place of the default")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return lab.Prepare(cmd.Context(), cmd.ErrOrStderr(), releases(args, *etcd)...)
	}
	return cmd
}

func newUpstream() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upstream [VERSION...]",
		Short: "Serve the stand-in upstream until interrupted, and print its --mirror flags",
	}
	etcd := cmd.Flags().String("etcd", "", "an etcd `version` in place of the default")
	spec := cmd.Flags().String("spec", "", "write a bundle.yaml for the first version to this `file`")
	helm := cmd.Flags().Bool("helm", false, "also serve Helm, which a bundle with a helm add-on needs")
	extras := cmd.Flags().StringSlice("extras", nil, "also serve these `extras`, and list them in the spec")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		served := releases(args, *etcd)
		upstream, err := lab.StartUpstream(cmd.Context(), cmd.ErrOrStderr(), served...)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, upstream.Close()) }()
		if *helm {
			if err := upstream.PublishHelm(cmd.Context()); err != nil {
				return err
			}
		}
		line, err := upstream.PublishExtras(cmd.Context(), *extras...)
		if err != nil {
			return err
		}
		if *spec != "" {
			if err := os.WriteFile(*spec, []byte(upstream.Spec(served[0])+line), 0o644); err != nil {
				return err
			}
		}
		fmt.Println("--mirror", strings.Join(upstream.Mirrors(), " --mirror "))
		cmd.PrintErrln("lab: serving; press Ctrl-C to stop")
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}
