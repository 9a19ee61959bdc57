package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/node"
)

const passphraseVariable = "KUBEFERRY_PASSPHRASE"

// options gives a command the flags that fill node.Options.
type options struct {
	node.Options
	cmd *cobra.Command
	// done says what an operation achieved.
	done string
}

func (o *options) get() node.Options {
	o.Progress = o.cmd.ErrOrStderr()
	return o.Options
}

func (o *options) timeout(fallback time.Duration) *options {
	o.cmd.Flags().DurationVar(&o.Timeout, "timeout", fallback, "how long to wait for any one thing")
	return o
}

func (o *options) kit() *options {
	o.cmd.Flags().Var((*cli.NotEmpty)(&o.Kit), "kit", "this node's kit, or a `folder` of kits to pick it from")
	o.Passphrase = passphrase(o.cmd, false)
	return o
}

func (o *options) network() *options {
	cli.Networked(o.cmd, &o.Network.Mirrors, &o.Network.CAFiles, &o.Network.PlainHTTP)
	return o
}

func (o *options) waive() *options {
	o.cmd.Flags().Var((*checkNames)(&o.Waive), "waive", "accept the findings of these preflight checks")
	return o
}

func (o *options) address() *options {
	o.cmd.Flags().StringVar(&o.Address, "address", "", "with no kit, the `IP` that this node uses")
	return o
}

// checkNames is a flag that takes only the names of preflight checks.
type checkNames []string

func (c *checkNames) String() string { return strings.Join(*c, ",") }
func (c *checkNames) Type() string   { return "names" }

func (c *checkNames) Set(value string) error {
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(preflight.Names(), name) {
			return errors.New(strictyaml.Unknown("check", name, preflight.Names()))
		}
		*c = append(*c, name)
	}
	return nil
}

// passphrase adds --passphrase-file, and returns what finds the passphrase on
// first need. It is never an argument, which every user of the host could see.
func passphrase(cmd *cobra.Command, confirm bool) func() (string, error) {
	file := cmd.Flags().String("passphrase-file", "", "read the passphrase from this `file`; otherwise from $"+passphraseVariable+" or the terminal")
	return sync.OnceValues(func() (string, error) {
		if *file != "" {
			data, err := os.ReadFile(*file)
			text, _, _ := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
			return strings.Trim(text, "\r\n"), err
		}
		if text := os.Getenv(passphraseVariable); text != "" {
			return text, nil
		}
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			return "", errors.New("give the passphrase with --passphrase-file or $" + passphraseVariable)
		}
		ask := func(prompt string) (string, error) {
			fmt.Fprint(cmd.ErrOrStderr(), prompt)
			defer fmt.Fprintln(cmd.ErrOrStderr())
			typed, err := term.ReadPassword(int(os.Stdin.Fd()))
			return string(typed), err
		}
		text, err := ask("Passphrase: ")
		if encrypting, _ := cmd.Flags().GetBool("encrypt"); err == nil && confirm && encrypting {
			if again, _ := ask("Again: "); again != text {
				return "", errors.New("the passphrases differ")
			}
		}
		return text, err
	})
}

// requireEncrypt refuses --passphrase-file without --encrypt, where the
// passphrase has no other use: whoever gives one expects encrypted output.
func requireEncrypt(cmd *cobra.Command) error {
	file, _ := cmd.Flags().GetString("passphrase-file")
	encrypt, _ := cmd.Flags().GetBool("encrypt")
	if file == "" || encrypt {
		return nil
	}
	return cli.Usagef("--passphrase-file alone encrypts nothing, so nothing was written; " +
		"add --encrypt, or leave --passphrase-file out")
}

// operation makes a command of an operation that changes the node. done says what it achieved.
func operation(cmd *cobra.Command, done string, run func(context.Context, []string, node.Options) (*node.Result, error)) *options {
	o := &options{cmd: cli.Reporting(cmd), done: done}
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "show every step and file diff, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := run(cmd.Context(), args, o.get())
		if err != nil {
			return err
		}
		return cli.Report(cmd, result, func(w io.Writer) { printResult(w, result, o.done) })
	}
	return o
}

func printResult(w io.Writer, r *node.Result, done string) {
	name := r.Node
	if name == "" {
		name = "this host"
	}
	switch {
	case len(r.Changes) == 0:
		fmt.Fprintf(w, "%s: nothing to change\n", name)
	case r.DryRun:
		printChanges(w, r.Changes)
		fmt.Fprintln(w, "dry run: nothing was changed")
	default:
		var total float64
		var phases []string
		for _, p := range r.Phases {
			total += p.Seconds
			if p.Seconds >= 0.05 { // One that runs beside the others would show as 0.0s.
				phases = append(phases, fmt.Sprintf("%s %.1fs", p.Name, p.Seconds))
			}
		}
		fmt.Fprintf(w, "%s: %s in %.1fs", name, done, total)
		if len(phases) > 0 {
			fmt.Fprintf(w, " (%s)", strings.Join(phases, ", "))
		}
		fmt.Fprintln(w)
	}
}

func printChanges(w io.Writer, changes []node.Change) {
	last := ""
	for _, c := range changes {
		if c.Step != last {
			fmt.Fprintln(w, c.Step)
		}
		last = c.Step
		for line := range strings.Lines(c.What + "\n" + c.Diff) {
			fmt.Fprint(w, "  ", line)
		}
	}
}

// confirmed asks before an operation, unless it is a dry run.
func confirmed(cmd *cobra.Command, opts node.Options, question string) error {
	if opts.DryRun {
		return nil
	}
	return cli.Confirm(cmd, question)
}
