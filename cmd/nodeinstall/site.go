package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func siteCommand() *cobra.Command {
	return group("site", "Prepare a cluster's CAs and kits",
		createCommand(), siteCheckCommand(), importCommand(), siteRecoverCommand())
}

func createCommand() *cobra.Command {
	var opts site.Options
	cmd := cli.Reporting(&cobra.Command{
		Use:     "create CLUSTER",
		Short:   "Write the CAs, a kit for each node and an admin kubeconfig",
		Long:    "Write the CAs, a kit for each node and an admin kubeconfig. Run it again after\nediting the cluster file: it keeps the CAs and rewrites the kits.",
		Example: "  nodeinstall site create cluster.yaml -o site",
		Args:    cli.Args("CLUSTER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := cluster.Load(args[0])
			if err != nil {
				return err
			}
			if !site.Encrypted(opts.Dir) {
				if err := requireEncrypt(cmd); err != nil {
					return err
				}
			}
			result, err := site.Create(cmd.Context(), c, opts)
			if err != nil {
				return err
			}
			noteIfNoFounder(cmd, c, result.Founders)
			noteIfOtherCipher(cmd, c, opts.Dir, result)
			return cli.Report(cmd, result, func(w io.Writer) {
				authorities := map[bool]string{true: "new", false: "kept"}[result.Created]
				fmt.Fprintf(w, "site\t%s, generation %d\nCAs\t%s; keep %s safe, as only it can add nodes\nkits\t%d in %s\nkubeconfig\t%s\n",
					c.Name, result.Generation, authorities, opts.Dir, len(result.Kits), filepath.Dir(result.Kits[0]), result.Kubeconfig)
			})
		},
	})
	cli.Output(cmd, &opts.Dir, "the site `folder`")
	cmd.Flags().BoolVar(&opts.Encrypt, "encrypt", false, "protect the kits and CA keys with an age passphrase")
	opts.Passphrase = passphrase(cmd, true)
	return cmd
}

// noteIfNoFounder catches a cluster file whose etcd nodes were all renamed before the first install.
func noteIfNoFounder(cmd *cobra.Command, c *cluster.Cluster, founders []string) {
	isFounder := func(n cluster.Node) bool { return slices.Contains(founders, n.Name) }
	if slices.ContainsFunc(c.With(cluster.Etcd), isFounder) {
		return
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "note: none of the site's first etcd nodes (%s) is left, so these kits start "+
		"a new cluster only once every etcd node is running `nodeinstall up`\n",
		strings.Join(founders, ", "))
}

// warnIfPlain is for commands whose --passphrase-file opens their input, so that requireEncrypt does not fit.
func warnIfPlain(cmd *cobra.Command, dir string, r *site.Result) {
	if cmd.Flags().Changed("passphrase-file") && !r.Encrypted {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s is not encrypted; --passphrase-file alone does not encrypt it\n"+
			"to encrypt it, run `nodeinstall site create CLUSTER -o %[1]s --encrypt`\n", dir)
	}
}

func siteCheckCommand() *cobra.Command {
	var sources []string
	var platforms []string
	var network archive.Network
	cmd := cli.Reporting(&cobra.Command{
		Use:     "check CLUSTER",
		Short:   "Report every problem in a cluster file, before the trip",
		Example: "  nodeinstall site check cluster.yaml --bundle k8s.tar --platform linux/arm64",
		Args:    cli.Args("CLUSTER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			problems := []strictyaml.Problem{}
			c, err := cluster.Load(args[0])
			if invalid, ok := errors.AsType[*strictyaml.Error](err); ok {
				problems = invalid.Problems
			} else if err != nil {
				return err
			} else if err := site.CheckAuthorities(c); err != nil {
				problems = append(problems, strictyaml.Problem{Message: err.Error()})
			}
			messages, err := checkBundles(cmd, c, sources, platforms, network)
			if err != nil {
				return err
			}
			for _, message := range messages {
				problems = append(problems, strictyaml.Problem{Message: message})
			}
			result := struct {
				Problems []strictyaml.Problem `json:"problems"`
			}{problems}
			finding := args[0] + " has problems; correct them before you copy the kits"
			return report(cmd, result, len(problems) > 0, finding, func(w io.Writer) {
				if len(problems) > 0 {
					fmt.Fprintln(w, &strictyaml.Error{File: args[0], Problems: problems})
				} else {
					fmt.Fprintf(w, "%s: cluster %s with %d nodes has no problem\n", args[0], c.Name, len(c.Nodes))
				}
			})
		},
	})
	cmd.Flags().StringArrayVar(&sources, "bundle", nil,
		"also check that this `SOURCE` can install it; repeat it for each application's bundle")
	cmd.Flags().StringSliceVar(&platforms, "platform", nil, "the nodes' `platforms`, beside any that a kubernetes.io/arch label names")
	return cli.Networked(cmd, &network.Mirrors, &network.CAFiles, &network.PlainHTTP)
}

// checkBundles takes a nil cluster for a file that could not be read.
func checkBundles(
	cmd *cobra.Command, c *cluster.Cluster, sources, platforms []string, network archive.Network,
) (problems []string, _ error) {
	var bundles []*archive.Bundle
	if slices.Contains(sources, "") {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: a --bundle is empty, so nothing was checked against it")
	}
	for _, source := range slices.DeleteFunc(sources, func(source string) bool { return source == "" }) {
		b, err := archive.Open(cmd.Context(), source, network)
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, b)
		check := site.CheckBundle
		if b.Contents.Kubernetes == "" {
			check = site.CheckApplication
		}
		problems = append(problems, check(c, b, platforms...)...)
	}
	if c == nil || len(bundles) == 0 {
		return problems, nil
	}
	ofAddons, notes := site.CheckAddons(cmd.Context(), c, bundles...)
	isApplication := func(b *archive.Bundle) bool { return b.Contents.Kubernetes == "" }
	if len(slices.DeleteFunc(bundles, isApplication)) == 0 {
		notes = append(notes, "no bundle that was given holds Kubernetes, so the install itself was not checked")
	}
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
	}
	return append(problems, ofAddons...), nil
}
