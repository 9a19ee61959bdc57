// Command lab starts and controls kubeferry's lab by hand. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/test/lab"
)

// exitCode is the failure of a program in a host, which has spoken for itself.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:               "lab",
		Short:             "A stand-in upstream and systemd hosts with no route out",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	name := root.PersistentFlags().String("name", lab.DefaultName, "the lab to act on")
	root.AddCommand(
		newPrepare(), newUpstream(), newUp(name), newShell(name), newDown(name),
		newHostAction(name, "power-cut", "Kill everything in a host at once",
			func(h *lab.Host, _ context.Context) error { return h.PowerCut() }),
		newHostAction(name, "boot", "Start a host that is off", (*lab.Host).Boot),
		newHostAction(name, "reboot", "Shut a host down and start it again", (*lab.Host).Reboot),
		newHostAction(name, "eject", "Take the media out of a host",
			func(h *lab.Host, _ context.Context) error { return h.EjectMedia() }),
	)
	return root
}
