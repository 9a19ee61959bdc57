package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node"
	"github.com/kubeferry/kubeferry/pkg/site"
)

func rotateKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-keys",
		Short: "Replace the key for secrets and the token signing key, while the cluster serves",
		Long: `Replace the key for secrets and the token signing key in three stages: accept
both, use the new, drop the old token key. For each stage, run it once with
--site, then on every control plane with --kit. The other nodes need no command.
With --stage, a rerun repeats that stage and never moves on.`,
		Example: "  nodeinstall certs rotate-keys --site site --stage 1\n" +
			"  sudo nodeinstall certs rotate-keys --kit site/kits",
		Args: cli.Args(),
	}
	rotate := func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		return node.RotateKeys(ctx, opts)
	}
	inStages(operation(cmd, "finished this stage of key rotation", rotate), func(opts site.Options) error {
		return rotateSiteKeys(cmd, opts)
	})
	return cmd
}

func rotateSiteKeys(cmd *cobra.Command, opts site.Options) error {
	result, err := site.RotateKeys(cmd.Context(), opts)
	if err != nil {
		return err
	}
	warnIfPlain(cmd, opts.Dir, result)
	return cli.Report(cmd, result, func(w io.Writer) {
		if opts.DryRun {
			fmt.Fprintf(w, "dry run: would write %s\n", describeKeyStage(result))
			return
		}
		fmt.Fprintf(w, "wrote %s\n", describeKeyStage(result))
		printNextKeyStage(w, opts.Dir, result)
	})
}

func describeKeyStage(r *site.Result) string {
	what := map[int]string{
		1: "accept the new keys beside the old",
		2: "sign with the new key, and encrypt with the new " + r.SecretsCipher + " key",
		3: "drop the old token key",
	}[r.KeyStage]
	again := ""
	if r.Repeated {
		again = " again"
	}
	return fmt.Sprintf("key rotation stage %d of 3%s: %s", r.KeyStage, again, what)
}

func printNextKeyStage(w io.Writer, dir string, r *site.Result) {
	kits := shellquote.Join(filepath.Dir(r.Kits[0]))
	fmt.Fprintf(w, "on every control plane, run `nodeinstall certs rotate-keys --kit %s`\n", kits)
	if r.KeyStage == 2 {
		fmt.Fprintln(w, "that replaces the tokens in secrets of the type kubernetes.io/service-account-token")
	}
	if r.KeyStage < 3 {
		fmt.Fprintf(w, "only when all have finished, run `%s`\n", site.KeyRotation.Command(dir, r.KeyStage+1))
		return
	}
	fmt.Fprintln(w, "that ends the rotation; then run `nodeinstall etcd defrag` on one member, "+
		"which deletes the secrets' old revisions, and take a backup")
}

// noteIfOtherCipher is for an edit of api.secretsCipher, which changes no key by itself.
func noteIfOtherCipher(cmd *cobra.Command, c *cluster.Cluster, dir string, r *site.Result) {
	if c.API.SecretsCipher == "" || c.API.SecretsCipher == r.SecretsCipher {
		return
	}
	when := ""
	if r.KeyStage == 1 || r.KeyStage == 2 {
		when = "finish this key rotation, and then "
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "note: api.secretsCipher is %s, and the site's key for secrets stays a %s key\n"+
		"to apply it, %srun `%s`\n", c.API.SecretsCipher, r.SecretsCipher, when, site.KeyRotation.Command(dir, 1))
}
