// Command rehearse installs a user's own bundle and cluster file on throwaway
// hosts, and fails if any pod tries to pull. `make rehearse` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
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

// pulls lists the pods that tried to pull an image, or that were refused one by imagePullPolicy: Never.
const pulls = `for reason in Pulling ErrImageNeverPull; do
  kubectl --request-timeout=5s get events -A --field-selector reason=$reason -o jsonpath='{range .items[*]}pod {.involvedObject.namespace}/{.involvedObject.name} on {.source.host}: {.message}{"\n"}{end}' 2>/dev/null
done`

func (r *rehearsal) run(ctx context.Context, l *lab.Lab) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	plane := l.Host(r.plane)
	pulled := func() error {
		if out, err := plane.Run(ctx, rig.Script(pulls)); err == nil && strings.TrimSpace(out) != "" {
			return fmt.Errorf("the bundle lacks an image, so a pod tried to pull:\n%sadd it to images in bundle.yaml, for that node's roles", out)
		}
		return nil
	}
	go func() { // The install would wait for such a pod until its timeout.
		for tick := time.Tick(3 * time.Second); ctx.Err() == nil; <-tick {
			if err := pulled(); err != nil {
				stop(err)
			}
		}
	}()
	err := rig.Show(ctx, l.Hosts(), rig.Up)
	if err == nil {
		err = rig.Show(ctx, []*lab.Host{plane}, "nodeinstall check --timeout 5m\n"+settle)
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if err := errors.Join(pulled(), err); err != nil {
		return err
	}
	fmt.Println("== The rehearsal passed: the cluster came up, and no pod tried to pull")
	return nil
}

// settle gives the pods that operators make a minute to be placed and started.
const settle = `for try in $(seq 30); do
  pending=$(kubectl get pods -A --field-selector status.phase=Pending --no-headers 2>/dev/null)
  [ -n "$pending" ] || exit 0
  sleep 2
done
echo "note: these pods never started, so their images are untested:"; echo "$pending"`
