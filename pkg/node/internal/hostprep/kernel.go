package hostprep

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func modules(all component.List) []string {
	return component.Collect(all, func(c component.Component) []string { return c.Modules })
}

func sysctls(all component.List) []string {
	return component.Collect(all, func(c component.Component) []string { return c.Sysctls })
}

func kernelFiles(all component.List) []ledger.File {
	return ledger.InGroup("kernel", config.KernelFiles(modules(all), sysctls(all))...)
}

func missingModules(h host.Host, all component.List) []string {
	return slices.DeleteFunc(modules(all), h.HasModule)
}

func kernelStep(s *session.Session, all component.List) step.Step {
	return step.Step{
		Name:  "load modules and set sysctls",
		Phase: "host",
		Check: func(context.Context) (changes []step.Change) {
			for _, module := range missingModules(s.Host, all) {
				changes = append(changes, step.Change{What: module + " is not loaded"})
			}
			for _, key := range sysctls(all) {
				if s.Host.Sysctl(key) != "1" {
					changes = append(changes, step.Change{What: key + " is not 1"})
				}
			}
			return changes
		},
		Apply: func(ctx context.Context) error { return setKernel(ctx, s, all) },
	}
}

func setKernel(ctx context.Context, s *session.Session, all component.List) error {
	for _, module := range missingModules(s.Host, all) {
		if _, err := s.Host.Run(ctx, "modprobe", module); err != nil {
			return err
		}
	}
	for _, key := range sysctls(all) {
		if err := s.Ledger.Remember(beforeSysctl+key, s.Host.Sysctl(key)); err != nil {
			return err
		}
		if err := s.Host.Kernel.SetSysctl(key, "1"); err != nil {
			return err
		}
	}
	return nil
}

// swapStep masks swap units, which leaves /etc/fstab as the site wrote it.
func swapStep(s *session.Session, n desired.Node) step.Step {
	return step.Step{
		Name:  "turn swap off",
		Phase: "host",
		Check: step.Unless(func(context.Context) error {
			swapping := strings.Contains(s.Host.Text("/proc/swaps"), "\n") // The first line is a heading.
			if swapping && n.Cluster.Kubelet.Config["failSwapOn"] != false {
				return errors.New("swap is on")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			active, err := s.Host.Units.Active(ctx, "*.swap")
			if err != nil {
				return err
			}
			var masks []ledger.File
			for _, unit := range append(active, "swap.target") {
				masks = append(masks,
					ledger.File{Path: config.UnitDir + unit, Link: os.DevNull, Restart: []string{config.Reload}})
			}
			if err := s.Write(ctx, masks...); err != nil {
				return err
			}
			_, err = s.Host.Run(ctx, "swapoff", "--all")
			return err
		},
	}
}
