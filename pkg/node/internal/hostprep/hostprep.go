// Package hostprep readies a host for its components: it checks the host, sets its kernel, firewall
// and names, and can put all that back.
package hostprep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/packages"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	hostsFile   = "/etc/hosts"
	cniPrograms = "/opt/cni/bin"

	// Keys under which the ledger keeps what was there before.
	beforeSysctl      = "sysctl "
	beforeUFW         = "ufw "
	beforeChains      = "nftables"
	beforeRoutes      = "routes"
	beforeEquivalence = "selinux "
)

// Steps prepare the host.
func Steps(s *session.Session, n desired.Node, all component.List) []step.Step {
	steps := append([]step.Step{HostsStep(s, n)}, FirewallSteps(s, n, all)...)
	steps = append(steps, userSteps(s, all)...)
	if !n.Kubernetes() {
		return steps
	}
	return append(steps,
		reserveStep(s, all),
		selinuxStep(s, n),
		selinuxModuleStep(s),
		s.FilesStep("host", "keep kernel settings across boots", kernelFiles(all)),
		kernelStep(s, all),
		s.FilesStep("host", "have each boot forget the pods' addresses", forgetPodsFiles()),
		swapStep(s, n),
		routeStep(s, n))
}

// Keep restores the settings that the host's own tools take away while it runs: a network
// manager drops routes, and `sysctl -p` or tuned switches forwarding off.
func Keep(ctx context.Context, h host.Host, n desired.Node) error {
	if !n.Kubernetes() {
		return nil
	}
	return errors.Join(
		keepKernel(ctx, h, component.All(n)), keepEgress(h, n), keepServiceRoute(h, n), keepPodRoutes(ctx, h, n))
}

// Files lists what the steps may write, for a ledger that was lost.
// Masks of swap units are left out, since they may be the site's own.
func Files(h host.Host, n desired.Node, all component.List) []ledger.File {
	return slices.Concat(kernelFiles(all), forgetPodsFiles(), firewalldFiles(opening(n, all)),
		RootFiles(h, n), presentLinks(h), []ledger.File{moduleFile()})
}

func forgetPodsFiles() []ledger.File { return ledger.InGroup("boot", config.ForgetPodsFile()) }

// reserveStep notes what the programs will create, so that reset can remove it.
func reserveStep(s *session.Session, all component.List) step.Step {
	folders, _ := all.Folders()
	return step.Step{
		Name:  "note the host's folders, routes and firewall chains",
		Phase: "host",
		Check: step.Unless(func(context.Context) error {
			if i := slices.IndexFunc(folders, func(p string) bool { return !s.Ledger.Knows(p) }); i >= 0 {
				return fmt.Errorf("%s is not in the ledger, so `reset` would not clean it", folders[i])
			}
			return nil
		}),
		Apply: func(context.Context) error {
			if err := s.Ledger.Remember(beforeChains, strings.Join(s.Host.Network.Chains(), " ")); err != nil {
				return err
			}
			if err := rememberRoutes(s); err != nil {
				return err
			}
			shared := component.Collect(all, func(c component.Component) []string { return c.SharedFolders })
			if err := s.Ledger.Expect(shared...); err != nil {
				return err
			}
			return s.Ledger.Reserve(folders...)
		},
	}
}

// HostsStep lets the nodes' names resolve without DNS.
func HostsStep(s *session.Session, n desired.Node) step.Step {
	return step.Step{
		Name:  "name the nodes in " + hostsFile,
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			f, err := hostsWith(s.Host.Files, n, n.Hosts())
			if err != nil {
				return []step.Change{step.ChangeOf(err)}
			}
			return s.Ledger.Diff(ctx, []ledger.File{f})
		},
		Apply: func(ctx context.Context) error { return writeHosts(ctx, s, n, n.Hosts()) },
	}
}

func hostsWith(files disk.FS, n desired.Node, lines []string) (ledger.File, error) {
	f := ledger.File{Path: files.Resolve(hostsFile), Mode: 0o644}
	data, err := files.ReadFile(f.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if info, err := files.Lstat(f.Path); err == nil {
		f.Mode = info.Mode
	}
	f.Data = []byte(host.WithBlock(string(data), lines, n.Hosts()...))
	return f, nil
}

// writeHosts goes round the ledger, as the rest of the file is the site's and may change.
func writeHosts(ctx context.Context, s *session.Session, n desired.Node, lines []string) error {
	f, err := hostsWith(s.Host.Files, n, lines)
	if have, _ := s.Host.Files.ReadFile(f.Path); err != nil || bytes.Equal(have, f.Data) {
		return err
	}
	if err := disk.Write(s.Host.Files, f.Path, f.Data, f.Mode); err != nil {
		return err
	}
	return s.Host.Relabel(ctx, []string{f.Path})
}

// RestoreSettings undoes what the steps did other than through files on the ledger.
func RestoreSettings(ctx context.Context, s *session.Session, n desired.Node) error {
	if err := removeServiceRoute(s.Host, n); err != nil {
		return err
	}
	if err := removeModule(ctx, s.Host); err != nil {
		return err
	}
	if err := packages.Tidy(s.Host.Files); err != nil {
		return err
	}
	if err := writeHosts(ctx, s, n, nil); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(s.Ledger.Before)) {
		if err := restoreSetting(ctx, s.Host, key, s.Ledger.Before[key]); err != nil {
			return err
		}
	}
	return nil
}

func restoreSetting(ctx context.Context, h host.Host, key, value string) error {
	if name, is := strings.CutPrefix(key, beforeSysctl); is && value != "" {
		if now := h.Sysctl(name); now == "" || now == value {
			return nil
		}
		return h.Kernel.SetSysctl(name, value)
	}
	if rule, is := strings.CutPrefix(key, beforeUFW); is && h.Commands.Find("ufw") != "" {
		return firewall.DeleteFromUFW(ctx, h.Commands, rule)
	}
	if line, is := strings.CutPrefix(key, beforeEquivalence); is {
		return removeEquivalence(ctx, h, line)
	}
	return nil
}
