// Command rehearse installs a user's own bundle and cluster file on throwaway
// hosts, and fails if any pod tries to pull. `make rehearse` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

func main() {
	os.Exit(cli.Main(&cobra.Command{Use: "rehearse BUNDLE CLUSTER", Args: cli.Args("BUNDLE", "CLUSTER"), RunE: func(cmd *cobra.Command, args []string) error {
		if args[0] == "" || args[1] == "" {
			return cli.Usagef("run: make rehearse BUNDLE=k8s.tar CLUSTER=cluster.yaml")
		}
		ctx := cmd.Context()
		var r rehearsal
		return rig.Throwaway(ctx, func(desk rig.Desk) (lab.Options, error) { return r.prepare(ctx, desk, args[0], args[1]) },
			func(l *lab.Lab) error { return r.run(ctx, l) })
	}}))
}

// After the first pull, other pods have this long to show theirs, so that one rehearsal finds several.
const morePulls = 30 * time.Second

func (r *rehearsal) run(ctx context.Context, l *lab.Lab) error {
	plane := l.Host(r.plane)
	seen := pulls{}
	look := func() error {
		out, err := plane.Run(ctx, rig.Script(listPulls))
		return errors.Join(seen.read(out), err)
	}
	installing, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- install(installing, l, plane) }()

	var giveUp <-chan time.Time
	for tick := time.Tick(3 * time.Second); ; {
		select {
		case <-tick:
			_ = look() // The API is not there at first.
			if giveUp == nil && len(seen) > 0 {
				giveUp = time.After(morePulls)
			}
		case <-giveUp: // The install would wait for such a pod until its timeout.
			stop()
			<-done
			return seen.report(os.Stdout)
		case err := <-done:
			lookErr := look()
			if err != nil || len(seen) > 0 {
				return errors.Join(err, seen.report(os.Stdout))
			}
			if lookErr != nil {
				return fmt.Errorf("find out whether a pod tried to pull: %w", lookErr)
			}
			fmt.Println("== The rehearsal passed: the cluster came up, and no pod tried to pull")
			return nil
		}
	}
}

func install(ctx context.Context, l *lab.Lab, plane *lab.Host) error {
	if err := rig.Show(ctx, l.Hosts(), rig.Up); err != nil {
		return err
	}
	return rig.Show(ctx, []*lab.Host{plane}, "nodeinstall check --timeout 5m\n"+settle)
}

// settle gives the pods that operators make a minute to be placed and started.
const settle = `for try in $(seq 30); do
  pending=$(kubectl get pods -A --field-selector status.phase=Pending --no-headers 2>/dev/null)
  [ -n "$pending" ] || exit 0
  sleep 2
done
echo "note: these pods never started, so their images are untested:"; echo "$pending"`
