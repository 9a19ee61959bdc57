package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
)

const purgeUsage = "also delete the volumes, namespaces, CRDs and Secrets that would stay"

func loadCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:   "load SOURCE",
		Short: "Add an application-only bundle to this node",
		Long: `Add an application-only bundle's packages, files, images and add-ons. Run it on
every node: workers first, since a control plane waits for the add-ons' pods.
It replaces a bundle of the same name, and prunes what has left its add-ons.`,
		Example: "  sudo nodeinstall load apps.tar\n  sudo nodeinstall load apps.tar --values db=secrets.yaml --dry-run",
		Args:    cli.Args("SOURCE"),
	})
	operation(cmd, "loaded", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		if err := confirmLoad(cmd, opts); err != nil {
			return nil, err
		}
		return node.Load(ctx, args[0], opts)
	}).network().waive().timeout(node.DefaultTimeout).loading()
	return cmd
}

func (o *options) loading() {
	flags := o.cmd.Flags()
	flags.Var((*valuesFiles)(&o.Values), "values", "site values for a Helm add-on, which the cluster keeps")
	flags.BoolVar(&o.Purge, "purge", false, "of what has left the add-ons, "+purgeUsage)
	flags.BoolVar(&o.NoHooks, "no-hooks", false, "do not run the delete hooks of add-ons that have left the bundle")
	flags.BoolVar(&o.PullOnUse, "pull-on-use", false, "fetch each image only when a pod on the node first needs it")
}

func confirmLoad(cmd *cobra.Command, opts node.Options) error {
	if !opts.Purge {
		return nil
	}
	return confirmed(cmd, opts,
		"Delete the volumes, namespaces and CRDs that have left this bundle, with all that is in them?")
}

// valuesFiles is a flag that may be repeated.
type valuesFiles map[string][]string

func (*valuesFiles) String() string { return "" }
func (*valuesFiles) Type() string   { return "ADDON=FILE" }

func (v *valuesFiles) Set(text string) error {
	name, file, _ := strings.Cut(text, "=")
	if name == "" || file == "" {
		return errors.New("write the add-on's name, then =, then a file")
	}
	if *v == nil {
		*v = valuesFiles{}
	}
	(*v)[name] = append((*v)[name], file)
	return nil
}

func unloadCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:   "unload NAME",
		Short: "Remove an application-only bundle for good",
		Long: `Remove the application-only bundle of this name. Run it on every node: a control
plane first, which removes the add-ons from the cluster and runs their delete
hooks. Each node then frees its images and files. What holds data stays.`,
		Example: "  sudo nodeinstall unload shop --dry-run\n  sudo nodeinstall unload shop --purge --yes",
		Args:    cli.Args("NAME"),
	})
	operation(cmd, "unloaded", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		if err := confirmUnload(cmd, opts, args[0]); err != nil {
			return nil, err
		}
		return node.Unload(ctx, args[0], opts)
	}).timeout(node.DefaultTimeout).unloading()
	return cmd
}

func (o *options) unloading() {
	o.cmd.Flags().BoolVar(&o.Purge, "purge", false, purgeUsage)
	o.cmd.Flags().BoolVar(&o.NoHooks, "no-hooks", false, "do not run the delete hooks of its Helm releases")
}

func confirmUnload(cmd *cobra.Command, opts node.Options, name string) error {
	if !opts.Purge {
		return nil
	}
	return confirmed(cmd, opts, "Delete "+name+" with its volumes, and every object of its CRDs?")
}

func appsCommand() *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use:     "apps",
		Short:   "List the add-ons, their bundles, and whether they are ready",
		Example: "  sudo nodeinstall apps",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			apps, err := node.Apps(cmd.Context())
			if err != nil {
				return err
			}
			return report(cmd, apps, !apps.OK(), "not every add-on is ready", func(w io.Writer) { printApps(w, apps) })
		},
	})
}

func printApps(w io.Writer, apps *node.Applications) {
	if len(apps.Addons) == 0 {
		fmt.Fprintln(w, "there are no add-ons")
	} else {
		fmt.Fprintln(w, "ADD-ON\tBUNDLE\tNAMESPACE\tVERSION\tREVISION\tSTATE")
	}
	for _, a := range apps.Addons {
		revision := "-"
		if a.Revision > 0 {
			revision = fmt.Sprint(a.Revision)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", a.Name, a.Bundle, a.Namespace, cmp.Or(a.Version, "-"), revision, a.State)
	}
	for _, a := range apps.Addons {
		for line := range strings.Lines(a.Why) {
			fmt.Fprintf(w, "%s: %s\n", a.Name, strings.TrimSpace(line))
		}
		for _, kept := range a.Kept {
			fmt.Fprintf(w, "%s: %s has left it, and stays until it is purged\n", a.Name, kept)
		}
	}
	for _, b := range apps.Bundles {
		fmt.Fprintf(w, "this node has bundle %s (%.19s), with %d images\n", b.Name, b.Digest, b.Images)
	}
	for _, note := range apps.Notes {
		fmt.Fprintln(w, "note:", note)
	}
}
