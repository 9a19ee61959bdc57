package parts

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// HostRoot returns the hosts' root filesystem, with extra packages in it.
func HostRoot(ctx context.Context, c *cache.Cache, extra []string) (string, error) {
	packages := append([]string{
		"systemd", "systemd-sysv", "dbus", "iproute2", "iptables", "nftables", "iputils-ping", "kmod", "procps", "mount",
	}, extra...)
	return bootstrap(ctx, c, "host-root", Native, "minbase", packages)
}

// ImageRoot returns the unpacked packages that images take their base layers from.
func ImageRoot(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	return bootstrap(ctx, c, "image-root", arch, "extract", []string{"libc6", "busybox", "iptables", "nftables"})
}

func bootstrap(ctx context.Context, c *cache.Cache, name, arch, variant string, packages []string) (string, error) {
	slices.Sort(packages)
	args := []string{
		"--mode=root", "--variant=" + variant, "--include=" + strings.Join(slices.Compact(packages), ","),
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"bookworm",
	}
	dir, err := c.Get(ctx, forArch(name, arch), args, func(dir string) error {
		return mmdebstrap(ctx, c, dir, arch, args)
	})
	return filepath.Join(dir, "root"), err
}

// mmdebstrap runs in dir, and makes the folder "root" there.
func mmdebstrap(ctx context.Context, c *cache.Cache, dir, arch string, args []string) error {
	if err := install(ctx, c, "mmdebstrap", "debian-archive-keyring"); err != nil {
		return err
	}
	program := []string{"mmdebstrap", "--architectures=" + arch, "--skip=check/qemu"}
	cmd, err := isolated(ctx, c, arch, slices.Concat(program, args, []string{filepath.Join(dir, "root")})...)
	if err != nil {
		return err
	}
	cmd.Dir = dir
	return command.Run(cmd)
}

// Registry returns the path of Debian's docker-registry.
func Registry(ctx context.Context, c *cache.Cache) (string, error) {
	const name = "docker-registry"
	dir, err := unpackDebian(ctx, c, name)
	return filepath.Join(dir, "usr", "bin", name), err
}

// unpackDebian returns a folder with the files of a package, whose install would start a service.
func unpackDebian(ctx context.Context, c *cache.Cache, name string) (string, error) {
	return c.Get(ctx, name, name, func(dir string) error {
		if err := apt(ctx, c, dir, "download", name); err != nil {
			return err
		}
		debs, err := filepath.Glob(filepath.Join(dir, "*.deb"))
		if err != nil || len(debs) != 1 {
			return errors.Join(errors.New("find the downloaded package"), err)
		}
		return command.Run(command.New(ctx, "dpkg-deb", "--extract", debs[0], dir))
	})
}

// install adds those of packages that this machine lacks.
func install(ctx context.Context, c *cache.Cache, packages ...string) error {
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool {
		out, _ := command.New(ctx, "dpkg-query", "--show", "--showformat=${db:Status-Status}", name).Output()
		return strings.HasPrefix(string(out), "installed")
	})
	if len(missing) == 0 {
		return nil
	}
	c.Log.Printf("installing %s", strings.Join(missing, ", "))
	return apt(ctx, c, "/", append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...)
}

// apt runs apt-get in dir, and again with fresh package lists if that fails.
func apt(ctx context.Context, c *cache.Cache, dir string, args ...string) error {
	unlock, err := c.Lock(ctx, "apt")
	if err != nil {
		return err
	}
	defer unlock()
	run := func(args ...string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Killing dpkg half-way would leave the machine's packages broken.
		cmd := command.New(context.WithoutCancel(ctx), "apt-get", append([]string{"-qq", "-o", "DPkg::Lock::Timeout=120"}, args...)...)
		cmd.SysProcAttr.Pdeathsig = 0
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		return command.Run(cmd)
	}
	if run(args...) == nil {
		return nil
	}
	// An unrelated source that is down fails the update, but not the retry.
	updateErr := run("update")
	if err := run(args...); err != nil {
		return errors.Join(err, updateErr)
	}
	return nil
}
