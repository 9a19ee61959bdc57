// Package cli holds the conventions that both commands share: exit codes,
// error output, JSON results and confirmation.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/version"
)

// UsageError is a mistake on the command line that only a command's own code can see.
type UsageError struct{ error }

// Usagef returns an error that exits with code 2.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// failure marks an error from a command's work, as opposed to cobra's parsing.
type failure struct{ error }

// Main runs a command line and returns the exit code: 0 for success, 1 for a
// failure or a negative finding, 2 for wrong usage.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second interrupt kills at once.

	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = version.Read([]byte(version.Stamp)) // Using the stamp keeps the linker from dropping it.
	root.AddCommand(versionCommand())
	addMan(root)
	classify(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n  "))
	if _, ok := errors.AsType[failure](err); ok {
		return 1
	}
	fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
	return 2
}

func classify(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		classify(sub)
	}
	run := cmd.RunE
	if run == nil {
		if cmd.HasParent() { // cobra would answer a mistyped subcommand with help and exit 0.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(*cobra.Command, []string) error { return Usagef("a subcommand is needed") }
		}
		return
	}
	cmd.RunE = func(c *cobra.Command, args []string) error {
		err := run(c, args)
		if _, usage := errors.AsType[UsageError](err); err == nil || usage {
			return err
		}
		return failure{err}
	}
}

// Args requires exactly the named arguments.
func Args(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s", strings.Join(names[len(args):], " and "))
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// Reporting gives a command the --json flag that Report obeys.
func Reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

// Report prints a result: as JSON if asked, otherwise as what text writes,
// with tabs aligned.
func Report(cmd *cobra.Command, result any, text func(w io.Writer)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		enc := json.NewEncoder(cmd.OutOrStdout())
		enc.SetIndent("", "  ")
		enc.SetEscapeHTML(false)
		return enc.Encode(result)
	}
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

// Destructive gives a command the --yes flag that Confirm obeys.
func Destructive(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return cmd
}

// Confirm asks before a destructive command goes on.
func Confirm(cmd *cobra.Command, question string) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("not confirmed, so nothing was changed; answer yes, or pass --yes")
}

func versionCommand() *cobra.Command {
	return Reporting(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := struct {
				Version  string `json:"version"`
				Platform string `json:"platform"`
				FIPS140  string `json:"fips140,omitempty"`
			}{version.Number, runtime.GOOS + "/" + runtime.GOARCH, version.FIPS140()}
			line := cmd.Root().Name() + " " + v.Version + " " + v.Platform
			if v.FIPS140 != "" {
				line += " (FIPS 140 mode, Go module " + v.FIPS140 + ")"
			}
			return Report(cmd, v, func(w io.Writer) { fmt.Fprintln(w, line) })
		},
	})
}
