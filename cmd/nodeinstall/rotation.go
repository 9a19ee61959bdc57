package main

import (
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

// inStages gives a node's operation its other half, which moves the site folder to a stage of a rotation.
func inStages(o *options, onSite func(site.Options) error) {
	cmd := o.kit().timeout(node.DefaultTimeout).cmd
	var dir cli.NotEmpty
	cmd.Flags().Var(&dir, "site", "move this site `folder` to the next stage, and rewrite its kits")
	stage := cmd.Flags().Int("stage", 0, "with --site, write stage `N` (1 to 3): the current one again, or the next")
	cmd.MarkFlagsOneRequired("site", "kit")
	cmd.MarkFlagsMutuallyExclusive("site", "kit")
	cmd.MarkFlagsMutuallyExclusive("stage", "kit")
	onNode := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dir == "" {
			return onNode(cmd, args)
		}
		if cmd.Flags().Changed("stage") && (*stage < 1 || *stage > 3) {
			return cli.Usagef("--stage is 1, 2 or 3, not %d", *stage)
		}
		return onSite(site.Options{Dir: string(dir), Stage: *stage, Passphrase: o.Passphrase, DryRun: o.DryRun})
	}
}

// rotateSite is `certs rotate-ca --site`. clusterFile may be empty.
func rotateSite(cmd *cobra.Command, clusterFile string, opts site.Options) (err error) {
	var c *cluster.Cluster
	if clusterFile != "" {
		c, err = cluster.Load(clusterFile)
		if err != nil {
			return err
		}
	}
	result, err := site.RotateCA(cmd.Context(), c, opts)
	if err != nil {
		return err
	}
	warnIfPlain(cmd, opts.Dir, result)
	return cli.Report(cmd, result, func(w io.Writer) {
		if opts.DryRun {
			fmt.Fprintf(w, "dry run: would write %s\n", describeStage(result))
			return
		}
		fmt.Fprintf(w, "wrote %s\n", describeStage(result))
		printNextStage(w, opts.Dir, result)
	})
}

func describeStage(r *site.Result) string {
	what := map[int]string{1: "trust both CAs", 2: "reissue from the new CAs", 3: "drop the old CAs"}[r.Stage]
	switch {
	case r.ReplacedExpired:
		what = "replace all CAs in one step, as one had expired"
	case r.KeptCAs:
		what = "keep the old CAs where the new ones cannot sign"
	}
	again := ""
	if r.Repeated {
		again = " again"
	}
	return fmt.Sprintf("CA rotation stage %d of 3%s: %s", r.Stage, again, what)
}

func printNextStage(w io.Writer, dir string, r *site.Result) {
	kits := shellquote.Join(filepath.Dir(r.Kits[0]))
	fmt.Fprintf(w, "on every node, run `nodeinstall certs rotate-ca --kit %s`\n", kits)
	switch {
	case r.Stage < 3:
		fmt.Fprintf(w, "only when all have finished, run `%s`\n", site.CARotation.Command(dir, r.Stage+1))
	case r.KeptCAs:
		fmt.Fprintln(w, "this rotation did NOT replace all CAs: a new CA's key was lost, or a new CA expired")
		fmt.Fprintf(w, "when all nodes have finished, start again with `%s`\n", site.CARotation.Command(dir, 1))
	}
}
