package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// rotateSite is `certs rotate-ca --site`. clusterFile may be empty.
func rotateSite(cmd *cobra.Command, clusterFile string, opts site.Options) (err error) {
	if cmd.Flags().Changed("stage") && (opts.Stage < 1 || opts.Stage > 3) {
		return cli.Usagef("--stage is 1, 2 or 3, not %d", opts.Stage)
	}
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
		fmt.Fprintf(w, "only when all have finished, run `%s`\n", stageCommand(dir, r.Stage+1))
	case r.KeptCAs:
		fmt.Fprintln(w, "this rotation did NOT replace all CAs: a new CA's key was lost, or a new CA expired")
		fmt.Fprintf(w, "when all nodes have finished, start again with `%s`\n", stageCommand(dir, 1))
	}
}

func stageCommand(dir string, stage int) string {
	return fmt.Sprintf("nodeinstall certs rotate-ca --site %s --stage %d", shellquote.Join(dir), stage)
}
