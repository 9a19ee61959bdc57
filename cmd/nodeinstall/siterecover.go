package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func siteRecoverCommand() *cobra.Command {
	var opts site.RecoverOptions
	cmd := cli.Reporting(&cobra.Command{
		Use:   "recover KIT",
		Short: "Rebuild a lost site folder from a control plane's kit or a backup",
		Long: `Rebuild a lost site folder from a control plane's kit, or from a backup that a
control plane took. Use the newest that you have: each control plane keeps its
current kit in /var/lib/kubeferry/node.kit.`,
		Example: `  sudo nodeinstall site recover /var/lib/kubeferry/node.kit -o site
  nodeinstall site recover dc1.backup --identity backup.key -o site --encrypt`,
		Args: cli.Args("KIT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("generation") && opts.Generation < 1 {
				return cli.Usagef("--generation is 1 or more, not %d", opts.Generation)
			}
			result, err := site.Recover(cmd.Context(), args[0], opts)
			if err != nil {
				return err
			}
			warnIfPlain(cmd, opts.Dir, &result.Result)
			return cli.Report(cmd, result, func(w io.Writer) { printRecovered(w, opts.Dir, result) })
		},
	})
	cli.Output(cmd, &opts.Dir, "the site `folder`")
	flags := cmd.Flags()
	flags.BoolVar(&opts.Encrypt, "encrypt", false, "protect the kits and CA keys with an age passphrase")
	flags.StringVar(&opts.IdentityFile, "identity", "", "decrypt the source with the age key in this `file`")
	flags.IntVar(&opts.Generation, "generation", 0, "give the kits generation `N`, if the nodes' is above the source's")
	opts.Passphrase = passphrase(cmd, true)
	return cmd
}

func printRecovered(w io.Writer, dir string, r *site.Recovered) {
	fmt.Fprintf(w, "site\t%s, generation %d\n", r.Cluster, r.Generation)
	fmt.Fprintf(w, "cluster file\t%s; check that it lists today's nodes and settings\n", r.ClusterFile)
	fmt.Fprintf(w, "encrypted\t%s\n", map[bool]string{true: "yes", false: "no"}[r.Encrypted])
	if r.Expired {
		fmt.Fprintf(w, "a CA has expired, so there are no kits yet; run `%s`\n", site.CARotation.Command(dir, 3))
		return
	}
	fmt.Fprintf(w, "kits\t%d in %s\n", len(r.Kits), filepath.Dir(r.Kits[0]))
	fmt.Fprintf(w, "kubeconfig\t%s\n", r.Kubeconfig)
	if r.KeyStage == 1 || r.KeyStage == 2 {
		fmt.Fprintf(w, "the site is at %s\n", describeKeyStage(&r.Result))
		printNextKeyStage(w, dir, &r.Result)
	}
	if r.Rotation == "" {
		return
	}
	fmt.Fprintf(w, "the site is at %s\n", describeStage(&r.Result))
	if r.NextKeysLost {
		fmt.Fprintln(w, "no kit of this stage holds the new CAs' keys; if a control plane has stage 2, recover from its kit")
		fmt.Fprintln(w, "otherwise stages 2 and 3 keep the old CAs, unless --cluster names the site's own new CAs again")
	}
	printNextStage(w, dir, &r.Result)
}
