package component

import (
	"slices"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// NoProxy is in every service that kubeferry writes, as systemd hands
// DefaultEnvironment= to every unit, and sites put their proxy there.
const NoProxy = "UnsetEnvironment=HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"

const (
	wantsOnline = "Wants=network-online.target"
	afterOnline = "After=network-online.target"
	installer   = config.Bin + "nodeinstall"
)

// BootLink is the link that starts a daemon at boot.
func BootLink(unit string) string { return config.UnitDir + "multi-user.target.wants/" + unit }

func unitFile(name string, restart []string, sections ...systemd.Section) ledger.File {
	return ledger.File{
		Path:    config.UnitDir + name,
		Mode:    0o644,
		Data:    systemd.Serialize(sections...),
		Group:   UnitsGroup,
		Restart: append([]string{config.Reload}, restart...),
	}
}

func enabled(name, target string, sections ...systemd.Section) []ledger.File {
	sections = append(sections, systemd.Section{Name: "Install", Lines: []string{"WantedBy=" + target}})
	link := ledger.File{
		Path:    config.UnitDir + target + ".wants/" + name,
		Link:    config.UnitDir + name,
		Group:   UnitsGroup,
		Restart: []string{config.Reload},
	}
	return []ledger.File{unitFile(name, []string{name}, sections...), link}
}

// daemon is a service that always runs.
type daemon struct {
	name string
	// unit and service are the lines of those sections.
	unit, command, service []string
	// private is true if only root may read its unit.
	private bool
}

func (d daemon) files() []ledger.File {
	common := []string{"ExecStart=" + systemd.CommandLine(d.command...), "Restart=always", "RestartSec=1", NoProxy}
	files := enabled(d.name, "multi-user.target",
		systemd.Section{Name: "Unit", Lines: append(d.unit, "StartLimitIntervalSec=0")},
		systemd.Section{Name: "Service", Lines: slices.Concat(common, d.service)})
	if d.private {
		files[0].Mode = 0o600
	}
	return files
}

// with returns the Files of a daemon that has settings too. They are rendered once, on first use.
func (d daemon) with(group string, settings func() ([]ledger.File, error)) func() ([]ledger.File, error) {
	return sync.OnceValues(func() ([]ledger.File, error) {
		files, err := settings()
		return append(ledger.InGroup(group, files...), d.files()...), err
	})
}

func fixed(files func() []ledger.File) func() ([]ledger.File, error) {
	return sync.OnceValues(func() ([]ledger.File, error) { return files(), nil })
}

func mounts(dir string) string { return "RequiresMountsFor=" + systemd.Quote(dir) }
