package parts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// Tool returns the path of skopeo, crane or cosign.
func Tool(ctx context.Context, c *cache.Cache, name string) (string, error) {
	goPackage, known := map[string]string{
		"skopeo": "",
		"crane":  "github.com/google/go-containerregistry/cmd/crane@v0.22.1",
		"cosign": "github.com/sigstore/cosign/v3/cmd/cosign@v3.1.2",
	}[name]
	switch {
	case !known:
		return "", fmt.Errorf("install %s: the lab knows only skopeo, crane and cosign", name)
	case hasMicromamba():
		return condaProgram(ctx, c, name, name)
	case goPackage == "":
		if err := install(ctx, c, name); err != nil {
			return "", err
		}
		return exec.LookPath(name)
	}
	dir, err := c.Get(ctx, name, goPackage, func(dir string) error {
		cmd := command.New(ctx, "go", "install", goPackage)
		cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
		return command.Run(cmd)
	})
	return filepath.Join(dir, name), err
}

// RPMTools installs Debian's dnf, with its plugins, and createrepo_c.
func RPMTools(ctx context.Context, c *cache.Cache) error {
	return install(ctx, c, "dnf", "dnf-plugins-core", "createrepo-c")
}

// Hyperkube returns the path of the multi-call binary of Kubernetes 1.15.4.
func Hyperkube(ctx context.Context, c *cache.Cache) (string, error) {
	return condaProgram(ctx, c, "hyperkube", "--no-deps", "kubernetes==1.15.4")
}

func condaProgram(ctx context.Context, c *cache.Cache, name string, args ...string) (string, error) {
	dir, err := c.Get(ctx, name, args, func(dir string) error { return conda(ctx, c, dir, args...) })
	return filepath.Join(dir, "bin", name), err
}

func hasMicromamba() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil
}

// conda installs packages from conda-forge into the empty folder dir.
func conda(ctx context.Context, c *cache.Cache, dir string, args ...string) error {
	// micromamba's runs share one package cache and fail on its lock.
	unlock, err := c.Lock(ctx, "conda")
	if err != nil {
		return err
	}
	defer unlock()
	// It also refuses a folder that it did not make.
	if err := os.Remove(dir); err != nil {
		return err
	}
	args = append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, args...)
	return errors.Join(command.Run(command.New(ctx, "micromamba", args...)), os.MkdirAll(dir, 0o755))
}
