package hostprep

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
)

// unloadableQueueModules judges modules that the kernel loads by itself on first use. So a blacklist stops
// them too, and no step has to load them, which would fail on a host that has waived the check.
func unloadableQueueModules(ctx context.Context, h host.Host) (missing []string, blocked []preflight.BlockedModule) {
	options := host.QueueModules()
	for _, module := range slices.Sorted(maps.Keys(options)) {
		if h.IsBuiltIn(options[module]) {
			continue
		}
		name := strings.ReplaceAll(module, "_", "[-_]")
		forbids := regexp.MustCompile(`(?m)^\s*(blacklist\s+` + name + `(\s|$)|install\s+` + name + `\s+\S*(true|false)\b)`)
		if files := confFiles(h, modprobeDirs, forbids.MatchString); len(files) > 0 {
			blocked = append(blocked, preflight.BlockedModule{Name: module, Files: files})
		} else if !h.HasModule(module) && !canLoad(ctx, h, module) {
			missing = append(missing, module)
		}
	}
	return missing, blocked
}

func canLoad(ctx context.Context, h host.Host, module string) bool {
	steps, err := h.Run(ctx, "modprobe", "--show-depends", module)
	return err == nil && (h.Sysctl("kernel.modules_disabled") != "1" || strings.HasPrefix(string(steps), "builtin "))
}
