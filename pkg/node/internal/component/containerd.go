package component

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// ContainerdName is the component's.
const ContainerdName = "containerd"

// defaultOpenFiles is the kernel's usual ceiling. systemd's own 1024 is too few for a database.
const defaultOpenFiles = 1 << 20

// useProxy follows NoProxy, which systemd would apply to the file's variables too. An empty value clears that list.
var useProxy = []string{
	"UnsetEnvironment=",
	"UnsetEnvironment=ALL_PROXY http_proxy https_proxy all_proxy no_proxy",
	"EnvironmentFile=" + config.ProxyEnvironment,
}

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
	if n.Cluster.Proxy.URL != "" {
		unit.service = append(unit.service, useProxy...)
	}
	files := unit.with(SettingsGroup, func() ([]ledger.File, error) { return containerdFiles(n) })
	return List{{
		Name:    ContainerdName,
		Stage:   Daemon,
		Unit:    config.Containerd,
		Files:   withSiteFiles(n, config.Containerd, files),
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

func containerdFiles(n desired.Node) ([]ledger.File, error) {
	settings, err := n.ContainerdFiles(n.Base)
	if err != nil {
		return nil, err
	}
	registries, err := n.RegistryFiles(!n.HasAgentOfFirstRelease())
	if err != nil {
		return nil, err
	}
	files := slices.Concat(registries, settings)
	if n.Cluster.Proxy.URL != "" {
		// The kit's nodes, not the current members: containerd must not be due a restart when a node comes or goes.
		files = append(files, config.ProxyFile(n.Kit.Cluster))
	}
	return files, nil
}
