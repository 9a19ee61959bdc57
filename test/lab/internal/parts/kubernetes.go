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
	b := kubernetesBuild("kubernetes", arch, version)
	b.Packages = []string{"k8s.io/component-base/logs/kube-log-runner"}
	for _, name := range []string{"kubeadm", "kubelet", "kubectl", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		b.Packages = append(b.Packages, "k8s.io/kubernetes/cmd/"+name)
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
		source, err := downloadKubernetes(ctx, dir, version)
		if err != nil {
			return err
		}
		b.GoMod += source.Replacements
		bin := filepath.Join(dir, "bin")
		if err := os.MkdirAll(bin, 0o755); err != nil {
			return err
		}
		return b.run(ctx, c, bin)
	})
	return filepath.Join(dir, "bin"), err
}

// kubernetesBuild is what the builds from Kubernetes' module have in common. It names no packages.
func kubernetesBuild(name, arch, version string) build {
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	b := build{
		Name: name + "-" + version, Module: name + "-" + version, Arch: arch,
		GoMod: "module lab/kubernetes\n\ngo 1.26.0\n\nrequire k8s.io/kubernetes " + version + "\n",
		Flags: []string{"-gcflags=k8s.io/...=-dwarf=false -l"}, // Inlining makes the longest build longer still.
	}
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		b.Set = append(b.Set, pkg+".gitVersion="+version, pkg+".gitMajor="+major, pkg+".gitMinor="+minor)
	}
	return b
}

// kubernetesSource is Kubernetes' module, in Go's module cache.
type kubernetesSource struct {
	Dir   string
	GoMod string
	// Replacements are lines for an importer's go.mod. They name the published
	// copies of the modules that Kubernetes takes from its own tree.
	Replacements string `json:"-"`
}

func downloadKubernetes(ctx context.Context, dir, version string) (source kubernetesSource, err error) {
	var stderr strings.Builder
	cmd := command.New(ctx, "go", "mod", "download", "-json", "k8s.io/kubernetes@"+version)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return source, fmt.Errorf("download Kubernetes %s: %w\n%s%s", version, err, out, &stderr)
	}
	if err := json.Unmarshal(out, &source); err != nil {
		return source, fmt.Errorf("download Kubernetes %s: %w", version, err)
	}
	gomod, err := os.ReadFile(source.GoMod)
	if err != nil {
		return source, err
	}
	published := "v0." + strings.TrimPrefix(version, "v1.")
	for _, match := range regexp.MustCompile(`(\S+) => \./staging/`).FindAllSubmatch(gomod, -1) {
		source.Replacements += fmt.Sprintf("replace %s => %[1]s %s\n", match[1], published)
	}
	return source, nil
}
