package hostprep

import (
	"context"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/manifests"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	moduleName = "kubeferry"
	// moduleLoad is due, as a unit's restart is, from a change of the module's file until semodule has taken it.
	moduleLoad = "SELinux module"
)

func moduleFile() ledger.File {
	rules, _ := manifests.FS.ReadFile(moduleName + ".cil")    // It is embedded.
	path := "/usr/local/share/selinux/" + moduleName + ".cil" // The policy does not let semodule map a file in /etc.
	return ledger.File{Path: path, Mode: 0o644, Data: rules, Restart: []string{moduleLoad}}
}

// needsModule is true of the reference policy, which Debian has. Red Hat's needs no addition.
func needsModule(h host.Host) bool {
	return h.CanRelabel() && strings.Contains(h.Text(fileContexts(h)), ":dockerd_exec_t")
}

func hasModule(ctx context.Context, h host.Host) bool {
	modules, _ := h.Run(ctx, "semodule", "--list-modules") // Installing it reports a failure.
	return slices.Contains(strings.Fields(string(modules)), moduleName)
}

func selinuxModuleStep(s *session.Session) step.Step {
	files := []ledger.File{moduleFile()}
	return step.Step{
		Name:  "add kubeferry's module to the SELinux policy",
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			if !needsModule(s.Host) {
				return nil
			}
			if changes := s.Ledger.Diff(ctx, files); len(changes) > 0 {
				return changes
			}
			if s.Ledger.Stale(moduleLoad) || !hasModule(ctx, s.Host) {
				return []step.Change{{What: "SELinux does not have the module " + moduleName}}
			}
			return nil
		},
		Apply: func(ctx context.Context) error {
			if err := s.Write(ctx, files...); err != nil {
				return err
			}
			if _, err := s.Host.Run(ctx, "semodule", "--install", files[0].Path); err != nil {
				return err
			}
			return s.Ledger.Restarted(moduleLoad)
		},
	}
}

func removeModule(ctx context.Context, h host.Host) error {
	if !needsModule(h) || !hasModule(ctx, h) {
		return nil
	}
	_, err := h.Run(ctx, "semodule", "--remove", moduleName)
	return err
}
