package parts

import (
	"context"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
)

// extraPrograms gives each component's module, and its main package within that.
var extraPrograms = map[string]struct{ module, main string }{
	"kube-network-policies":  {"sigs.k8s.io/kube-network-policies", "/cmd/kube-network-policies/standard"},
	"metrics-server":         {"sigs.k8s.io/metrics-server", "/cmd/metrics-server"},
	"local-path-provisioner": {"github.com/rancher/local-path-provisioner", ""},
}

// Extra returns a folder with the program of one of the extras' images, or "" for an image that has none.
func Extra(ctx context.Context, c *cache.Cache, arch string, image catalog.Component) (string, error) {
	program, has := extraPrograms[image.Name]
	if !has {
		return "", nil
	}
	name := image.Name + "-" + image.Version
	b := build{
		Name: name, Module: name, Arch: arch,
		GoMod:    fmt.Sprintf("module lab/extra\n\ngo 1.26.0\n\nrequire %s %s\n", program.module, image.Version),
		Packages: []string{program.module + program.main},
		Flags:    []string{"-gcflags=k8s.io/...=-dwarf=false -l"}, // Inlining would make the build much longer.
	}
	if image.Name == "local-path-provisioner" {
		// With the same libraries as metrics-server, the two compile client-go once.
		companion, err := catalog.ExtraImages(catalog.MetricsServer)
		if err != nil {
			return "", err
		}
		b.GoMod += fmt.Sprintf("require %s %s\n", extraPrograms[companion[0].Name].module, companion[0].Version)
	}
	return b.get(ctx, c)
}
