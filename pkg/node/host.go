package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	hostsFile = "/etc/hosts"

	// Keys under which the ledger keeps what was there before.
	beforeSysctl = "sysctl "
	beforeUFW    = "ufw "
	beforeChains = "nftables"
)

// filesStep keeps a group of files as given, and removes those that left it.
func (m *machine) filesStep(phase, name, group string, files []ledger.File) step.Step {
	return step.Step{
		Name: name, Phase: phase,
		Check: func(ctx context.Context) []Change { return m.ledger.Diff(ctx, group, files) },
		Apply: func(ctx context.Context) error { return m.write(ctx, group, files...) },
	}
}

func (m *machine) write(ctx context.Context, group string, files ...ledger.File) error {
	written, err := m.ledger.Write(ctx, group, files)
	if err != nil {
		return err
	}
	return host.Relabel(ctx, written)
}

func (m *machine) hostSteps() []step.Step {
	steps := []step.Step{m.hostsStep(), m.firewalldStep(), m.ufwStep()}
	if !m.node.Kubernetes() {
		return steps
	}
	route := m.serviceRoute()
	return append(steps,
		m.reserveStep(),
		m.filesStep("host", "keep kernel settings across boots", "kernel", config.KernelFiles()),
		m.kernelStep(),
		m.swapStep(),
		step.Step{
			Name: "add the service route", Phase: "host",
			Check: step.Unless(func(context.Context) error { return route.Check() }),
			Apply: func(context.Context) error { return route.Add() },
		})
}

func (m *machine) serviceRoute() host.ServiceRoute {
	return host.ServiceRoute{Network: m.node.Cluster.Network.Services, Address: m.node.Address}
}

// reserveStep notes what the programs will create, so that reset can remove it.
func (m *machine) reserveStep() step.Step {
	c := m.node.Cluster
	paths := []string{c.Kubelet.DataDir, c.Containerd.DataDir, "/var/lib/kubelet", "/var/lib/cni", "/opt/containerd", "/run/containerd", "/run/flannel", "/opt/cni/bin/flannel"}
	// Others may put their own files in these.
	shared := []string{
		config.Manifests, "/etc/cni/net.d", "/usr/libexec/kubernetes/kubelet-plugins/volume/exec", "/lib/modules", "/run/netns",
		"/etc/ssl/certs", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
	}
	return step.Step{
		Name: "note the host's folders and firewall chains", Phase: "host",
		Check: step.Unless(func(context.Context) error {
			if i := slices.IndexFunc(paths, func(p string) bool { return !m.ledger.Knows(p) }); i >= 0 {
				return fmt.Errorf("%s is not on record", paths[i])
			}
			return nil
		}),
		Apply: func(context.Context) error {
			return errors.Join(m.ledger.Remember(beforeChains, strings.Join(firewall.Chains(), " ")), m.ledger.Expect(shared...), m.ledger.Reserve(paths...))
		},
	}
}

func (m *machine) hostsStep() step.Step {
	return step.Step{
		Name: "name the nodes in " + hostsFile, Phase: "host",
		Check: func(ctx context.Context) []Change {
			f, err := hostsWith(m.node.Hosts())
			if err != nil {
				return []Change{{What: err.Error()}}
			}
			return m.ledger.Diff(ctx, "", []ledger.File{f})
		},
		Apply: func(ctx context.Context) error { return writeHosts(ctx, m.node.Hosts()) },
	}
}

func hostsWith(lines []string) (ledger.File, error) {
	target, _ := filepath.EvalSymlinks(hostsFile)
	f := ledger.File{Path: cmp.Or(target, hostsFile), Mode: 0o644}
	data, err := os.ReadFile(hostsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if info, err := os.Stat(hostsFile); err == nil {
		f.Mode = info.Mode()
	}
	f.Data = []byte(host.WithBlock(string(data), lines))
	return f, nil
}

// writeHosts goes round the ledger, as the rest of the file is the site's and may change.
func writeHosts(ctx context.Context, lines []string) error {
	f, err := hostsWith(lines)
	if err != nil || current(f) {
		return err
	}
	atomicfile.Sweep(f.Path)
	return errors.Join(atomicfile.Write(f.Path, f.Data, f.Mode), host.Relabel(ctx, []string{f.Path}))
}

func (m *machine) kernelStep() step.Step {
	return step.Step{
		Name: "load modules and set sysctls", Phase: "host",
		Check: func(context.Context) (changes []Change) {
			for _, module := range missingModules() {
				changes = append(changes, Change{What: module + " is not loaded"})
			}
			for _, key := range config.Sysctls() {
				if host.Sysctl(key) != "1" {
					changes = append(changes, Change{What: key + " is not 1"})
				}
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			for _, module := range missingModules() {
				if _, err := host.Run(ctx, "modprobe", module); err != nil {
					return err
				}
			}
			for _, key := range config.Sysctls() {
				if err := m.ledger.Remember(beforeSysctl+key, host.Sysctl(key)); err != nil {
					return err
				}
				if err := host.SetSysctl(key, "1"); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func missingModules() []string { return slices.DeleteFunc(config.Modules(), host.HasModule) }

// swapStep masks swap units, which leaves /etc/fstab as the site wrote it.
func (m *machine) swapStep() step.Step {
	return step.Step{
		Name: "turn swap off", Phase: "host",
		Check: step.Unless(func(context.Context) error {
			if host.Swapping() && m.node.Cluster.Kubelet.Config["failSwapOn"] != false {
				return errors.New("swap is on")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			active, err := m.units.Active(ctx, "*.swap")
			if err != nil {
				return err
			}
			var masks []ledger.File
			for _, unit := range append(active, "swap.target") {
				masks = append(masks, ledger.File{Path: config.UnitDir + unit, Link: os.DevNull, Restart: []string{config.Reload}})
			}
			if err := m.write(ctx, "", masks...); err != nil {
				return err
			}
			_, err = host.Run(ctx, "swapoff", "--all")
			return err
		},
	}
}
