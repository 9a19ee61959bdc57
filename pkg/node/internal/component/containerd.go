package component

import (
	"cmp"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// ContainerdName is the component's.
const ContainerdName = "containerd"

// defaultOpenFiles is the kernel's usual ceiling. systemd's own 1024 is too few for a database.
const defaultOpenFiles = 1 << 20

func containerd(n desired.Node) List {
	if !n.Kubernetes() {
		return nil
	}
	settings := n.Cluster.Containerd
	unit := daemon{
		name:    config.Containerd,
		unit:    []string{"Description=containerd", "After=network.target dbus.service", mounts(settings.DataDir)},
		command: append([]string{config.Bin + "containerd"}, config.Flags(settings.ExtraArgs)...),
		service: []string{
			"Type=notify",
			"Delegate=yes",
			"KillMode=process", // Containers outlive a restart of containerd.
			"OOMScoreAdjust=-999",
			"TasksMax=infinity",
			"LimitNPROC=infinity",
			"LimitNOFILE=" + strconv.Itoa(cmp.Or(settings.OpenFiles, defaultOpenFiles)), // Containers inherit it.
		},
	}
	return List{{
		Name:  ContainerdName,
		Stage: Daemon,
		Unit:  config.Containerd,
		Files: unit.with(SettingsGroup, func() ([]ledger.File, error) {
			return n.ContainerdFiles(n.Base)
		}),
		Program: "containerd",
		Ready:   ServesCRI,
		Guarded: true,
		Flags:   Flags{Section: "containerd", Args: settings.ExtraArgs, Exit: "--version"},
		Modules: []string{"overlay"},
		Folders: []Folder{
			{Path: settings.DataDir, Owns: []string{"io.containerd.*", "tmpmounts"}},
			{Path: "/var/lib/cni", Owns: []string{"flannel", "networks", "results"}},
			{Path: "/run/containerd"},
		},
		SharedFolders: []string{"/etc/cni/net.d", "/run/netns", "/opt/containerd/bin", "/opt/containerd/lib"},
	}}
}
