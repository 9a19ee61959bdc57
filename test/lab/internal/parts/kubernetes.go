package parts

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// Kubernetes returns a folder with kubeadm, kubelet, kubectl, kube-proxy,
// kube-log-runner and the control plane. version has the form v1.34.3.
func Kubernetes(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	number := strings.TrimPrefix(version, "v")
	major, rest, _ := strings.Cut(number, ".")
	minor, _, _ := strings.Cut(rest, ".")
	b := build{
		Name: "kubernetes-" + version, Module: "kubernetes-" + version, Arch: arch,
		GoMod:    "module lab/kubernetes\n\ngo 1.26.0\n\nrequire k8s.io/kubernetes " + version + "\n",
		Packages: []string{"k8s.io/component-base/logs/kube-log-runner"},
		Flags:    []string{"-gcflags=k8s.io/...=-dwarf=false -l"}, // Inlining makes the longest build longer still.
	}
	for _, name := range []string{"kubeadm", "kubelet", "kubectl", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		b.Packages = append(b.Packages, "k8s.io/kubernetes/cmd/"+name)
	}
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		b.Set = append(b.Set, pkg+".gitVersion="+version, pkg+".gitMajor="+major, pkg+".gitMinor="+minor)
	}
	recipe, err := b.recipe(ctx)
	if err != nil {
		return "", err
	}
	dir, err := c.Get(ctx, forArch(b.Name, arch), recipe, func(dir string) error {
		if hasMicromamba() && arch == Native {
			err := conda(ctx, c, dir, "--no-deps", "kubernetes-server=="+number, "kubernetes-node=="+number, "kubernetes-client=="+number)
			if err == nil || ctx.Err() != nil {
				return err
			}
			c.Log.Printf("conda-forge did not supply Kubernetes %s; building it takes several minutes", version)
		}
		staging, err := stagingModules(ctx, dir, version)
		if err != nil {
			return err
		}
		for _, module := range staging {
			b.GoMod += fmt.Sprintf("replace %s => %[1]s v0.%s\n", module, rest)
		}
		bin := filepath.Join(dir, "bin")
		if err := os.MkdirAll(bin, 0o755); err != nil {
			return err
		}
		return b.run(ctx, c, bin)
	})
	return filepath.Join(dir, "bin"), err
}

// stagingModules lists the modules that Kubernetes takes from its own tree,
// and that an importer must replace with their published copies.
func stagingModules(ctx context.Context, dir, version string) ([]string, error) {
	var stderr strings.Builder
	cmd := command.New(ctx, "go", "list", "-m", "-json", "k8s.io/kubernetes@"+version)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("look up Kubernetes %s: %w\n%s", version, err, &stderr)
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal(out, &module); err != nil {
		return nil, fmt.Errorf("look up Kubernetes %s: %w", version, err)
	}
	gomod, err := os.ReadFile(module.GoMod)
	if err != nil {
		return nil, err
	}
	var modules []string
	for _, match := range regexp.MustCompile(`(\S+) => \./staging/`).FindAllSubmatch(gomod, -1) {
		modules = append(modules, string(match[1]))
	}
	return modules, nil
}
