package rig

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/test/lab"
)

// Throwaway fills media, starts the lab that prepare describes, uses it and
// clears it all away, unless KEEP=1 is in the environment.
func Throwaway(ctx context.Context, prepare func(Desk) (lab.Options, error), use func(*lab.Lab) error) (err error) {
	desk, keep := Desk{Bin: "bin"}, false
	if desk.Dir, err = os.MkdirTemp("", "kubeferry-media-"); err != nil {
		return err
	}
	defer func() {
		if !keep {
			err = errors.Join(err, os.RemoveAll(desk.Dir))
		}
	}()
	opts, err := prepare(desk)
	if err != nil {
		return err
	}
	opts.Media, opts.Log = desk.Dir, os.Stderr
	l, err := lab.Up(ctx, opts)
	if err != nil {
		return err
	}
	err = use(l)
	if keep = os.Getenv("KEEP") == "1"; !keep {
		return errors.Join(err, l.Down())
	}
	fmt.Printf("== The hosts are still up:\n  go run ./test/cmd/lab --name %s shell %s\n  go run ./test/cmd/lab --name %[1]s down && rm -r %[3]s\n", opts.Name, opts.Hosts[0], desk.Dir)
	return err
}

// Show runs commands on all the hosts at once, and prints their lines as they come.
func Show(ctx context.Context, hosts []*lab.Host, commands string) error {
	return parallel.Each(ctx, len(hosts), hosts, func(_ int, h *lab.Host) error {
		cmd := h.Command(ctx, "sh", "-c", "exec 2>&1; "+Script(commands))
		out, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		for lines := bufio.NewScanner(out); lines.Scan(); {
			fmt.Printf("%-4s| %s\n", h.Name, lines.Text())
		}
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		return nil
	})
}
