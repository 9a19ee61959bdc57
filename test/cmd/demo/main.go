// Command demo builds a bundle and installs five lab hosts from it. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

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
		err = errors.Join(desk.Bundle(ctx, up, "k8s", up.Spec(lab.Release{}), ""), desk.Site(ctx, rig.ClusterFile(rig.Five()...)), up.Close())
		if err == nil {
			_, err = desk.Run(ctx, "tar -xf k8s.tar nodeinstall")
		}
		return lab.Options{Name: "demo", Hosts: rig.Five()}, err
	}, func(l *lab.Lab) error {
		fmt.Println("== On five hosts with no route out:", rig.Up)
		if err := rig.Show(ctx, l.Hosts(), rig.Up); err != nil {
			return err
		}
		fmt.Println("== kubectl get nodes; nodeinstall check")
		out, err := l.Hosts()[0].Run(ctx, rig.Script("kubectl get nodes; nodeinstall check"))
		fmt.Print(out)
		return err
	})
}
