package hostprep

import (
	"context"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func modules(all component.List) []string {
	return component.Collect(all, func(c component.Component) []string { return c.Modules })
}

func sysctls(all component.List) []config.Sysctl {
	return component.Collect(all, func(c component.Component) []config.Sysctl { return c.Sysctls })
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
			for _, want := range sysctls(all) {
				if s.Host.Sysctl(want.Key) != want.Value {
					changes = append(changes, step.Change{What: want.Key + " is not " + want.Value})
				}
			}
			return changes
		},
		Apply: func(ctx context.Context) error { return setKernel(ctx, s, all) },
	}
}

func setKernel(ctx context.Context, s *session.Session, all component.List) error {
	if err := loadModules(ctx, s.Host, all); err != nil { // Some of the sysctls come with them.
		return err
	}
	for _, want := range sysctls(all) {
		if err := s.Ledger.Remember(beforeSysctl+want.Key, s.Host.Sysctl(want.Key)); err != nil {
			return err
		}
	}
	return keepKernel(ctx, s.Host, all)
}

func loadModules(ctx context.Context, h host.Host, all component.List) error {
	for _, module := range missingModules(h, all) {
		if _, err := h.Run(ctx, "modprobe", module); err != nil {
			return err
		}
	}
	return nil
}

// keepKernel loads modules too, as a boot passes over those on a blacklist.
func keepKernel(ctx context.Context, h host.Host, all component.List) error {
	if err := loadModules(ctx, h, all); err != nil {
		return err
	}
	for _, want := range sysctls(all) {
		if h.Sysctl(want.Key) == want.Value {
			continue
		}
		if err := h.Kernel.SetSysctl(want.Key, want.Value); err != nil {
			return err
		}
	}
	return nil
}
