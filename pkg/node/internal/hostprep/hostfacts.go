package hostprep

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

var (
	modprobeDirs = []string{"/etc/modprobe.d", "/run/modprobe.d", "/usr/local/lib/modprobe.d", "/usr/lib/modprobe.d"}
	unitDirs     = []string{config.UnitDir, "/run/systemd/system/", "/usr/lib/systemd/system/"}
	// doesNothing is how hardening guides forbid a module. modprobe then loads nothing, and may still exit 0.
	doesNothing = regexp.MustCompile(`(?m)^install \S*(true|false)\b`)
)

// unloadableModules looks at loaded modules too, since the next boot must load them again.
func unloadableModules(
	ctx context.Context, h host.Host, all component.List,
) (missing []string, blocked []preflight.BlockedModule) {
	for _, module := range modules(all) {
		if h.HasModule(module) && !h.Exists("/sys/module/"+module+"/initstate") { // It is built in.
			continue
		}
		steps, err := h.Run(ctx, "modprobe", "--show-depends", module)
		if doesNothing.Match(steps) {
			blocked = append(blocked, preflight.BlockedModule{Name: module, Files: filesThatBlock(h, module)})
		} else if err != nil && !h.HasModule(module) {
			missing = append(missing, module)
		}
	}
	return missing, blocked
}

func filesThatBlock(h host.Host, module string) []string {
	line := regexp.MustCompile(`(?m)^\s*install\s+` + strings.ReplaceAll(module, "_", "[-_]") + `\s`)
	files := confFiles(h, modprobeDirs, line.MatchString)
	if len(files) == 0 {
		return []string{"the settings that `modprobe --showconfig` prints"}
	}
	return files
}

// commandOverrides finds drop-ins such as the one that kubeadm's package leaves for the kubelet.
func commandOverrides(h host.Host, all component.List) []string {
	var dirs []string
	for _, c := range all {
		for _, dir := range unitDirs {
			if c.Unit != "" {
				dirs = append(dirs, dir+c.Unit+".d")
			}
		}
	}
	return confFiles(h, dirs, systemd.ReplacesCommand)
}

// confFiles lists the *.conf files in some folders whose text matches.
func confFiles(h host.Host, dirs []string, matches func(text string) bool) (files []string) {
	for _, dir := range dirs {
		names, _ := h.Files.ReadDir(dir) // Most of the folders do not exist.
		for _, name := range names {
			file := path.Join(dir, name)
			if path.Ext(name) == ".conf" && matches(h.Text(file)) {
				files = append(files, file)
			}
		}
	}
	return files
}

// unwritable returns the paths that an install would fail on half-way.
func unwritable(h host.Host, n desired.Node, all component.List) (readOnly, immutable []string) {
	for _, written := range writtenPaths(h, n, all) {
		if h.Kernel.FilesystemOf(written).ReadOnly {
			readOnly = append(readOnly, written)
		} else if found := h.Kernel.Immutable(written); found != "" && !slices.Contains(immutable, found) {
			immutable = append(immutable, found)
		}
	}
	return readOnly, immutable
}

func writtenPaths(h host.Host, n desired.Node, all component.List) []string {
	paths, _ := all.Folders()
	paths = append(paths, config.Home, path.Clean(config.Bin), path.Clean(config.UnitDir), "/etc/kubernetes")
	if n.Has(cluster.Etcd) {
		paths = append(paths, n.Cluster.Etcd.DataDir)
	}
	if n.Has(cluster.ControlPlane) { // Their pods do not start unless they can make the folders that they mount.
		shared := component.Collect(all, func(c component.Component) []string { return c.SharedFolders })
		paths = append(paths, slices.DeleteFunc(shared, h.Exists)...)
	}
	hosts, _ := hostsWith(h.Files, n, n.Hosts())
	if have, _ := h.Files.ReadFile(hosts.Path); !bytes.Equal(have, hosts.Data) {
		paths = append(paths, hosts.Path)
	}
	return paths
}
