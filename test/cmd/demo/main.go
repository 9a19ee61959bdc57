// Command demo builds a bundle and installs five lab hosts from it. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// tour has `check` before `top`, as it waits for the first metrics.
const tour = "kubectl get nodes; nodeinstall check --timeout 3m; kubectl top nodes; kubectl get storageclass"

func main() {
	os.Exit(cli.Main(&cobra.Command{Use: "demo", RunE: func(cmd *cobra.Command, _ []string) error { return demo(cmd.Context()) }}))
}

func demo(ctx context.Context) error {
	return rig.Throwaway(ctx, func(desk rig.Desk) (lab.Options, error) {
		up, err := lab.StartUpstream(ctx, os.Stderr)
		if err != nil {
			return lab.Options{}, err
		}
		fmt.Println("== On the connected side: bundle lock, bundle build, nodeinstall site create")
		err = errors.Join(fillMedia(ctx, desk, up), up.Close())
		return lab.Options{Name: "demo", Hosts: rig.Five()}, err
	}, func(l *lab.Lab) error {
		fmt.Println("== On five hosts with no route out:", rig.Up)
		if err := rig.Show(ctx, l.Hosts(), rig.Up); err != nil {
			return err
		}
		fmt.Println("==", tour)
		out, err := l.Hosts()[0].Run(ctx, rig.Script(tour))
		fmt.Print(out)
		return err
	})
}

func fillMedia(ctx context.Context, desk rig.Desk, up *lab.Upstream) error {
	wanted := []string{catalog.MetricsServer, catalog.LocalVolumes}
	if lab.CanQueue(ctx) {
		wanted = append(wanted, catalog.NetworkPolicies)
	} else {
		fmt.Println("This kernel has no nftables queueing, so the extra network-policies is left out.")
	}
	extras, err := up.PublishExtras(ctx, wanted...)
	if err != nil {
		return err
	}
	if err := desk.Bundle(ctx, up, "k8s", up.Spec(lab.Release{})+extras, ""); err != nil {
		return err
	}
	if err := desk.Site(ctx, rig.ClusterFile(rig.Five()...)); err != nil {
		return err
	}
	_, err = desk.Run(ctx, "tar -xf k8s.tar nodeinstall")
	return err
}
