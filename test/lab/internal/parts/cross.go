package parts

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// Native is this machine's architecture. An amd64 machine can also make parts for arm64.
const Native = runtime.GOARCH

func forArch(name, arch string) string {
	if arch == Native {
		return name
	}
	return name + "-" + arch
}

func (b build) cgoEnvironment(ctx context.Context, c *cache.Cache) ([]string, error) {
	if !b.Cgo {
		return []string{"CGO_ENABLED=0"}, nil
	}
	if b.Arch == Native {
		return []string{"CGO_ENABLED=1"}, nil
	}
	if err := install(ctx, c, "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"); err != nil {
		return nil, err
	}
	root, err := bootstrap(ctx, c, "libseccomp", b.Arch, "extract", []string{"libseccomp-dev"})
	return []string{
		"CGO_ENABLED=1",
		"CC=aarch64-linux-gnu-gcc",
		"PKG_CONFIG_SYSROOT_DIR=" + root,
		"PKG_CONFIG_LIBDIR=" + filepath.Join(root, "usr/lib/aarch64-linux-gnu/pkgconfig"),
	}, err
}

// registerEmulator has the folder of qemu-user-static as $0.
const registerEmulator = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
sed "s,/usr/libexec/[^:]*,$0/usr/bin/qemu-aarch64-static," "$0/usr/lib/binfmt.d/qemu-aarch64.conf" \
	>/proc/sys/fs/binfmt_misc/register
exec "$@"`

// isolated returns a command that leaves no mount or process if it is killed, and can run programs of arch.
// From Linux 6.7 a user namespace has a table of emulators of its own, so the machine's stays as it is.
func isolated(ctx context.Context, c *cache.Cache, arch string, args ...string) (*exec.Cmd, error) {
	namespaces := []string{"--mount-proc", "--pid", "--kill-child"}
	if arch == Native {
		return command.New(ctx, "unshare", append(namespaces, args...)...), nil
	}
	emulator, err := unpackDebian(ctx, c, "qemu-user-static")
	if err != nil {
		return nil, fmt.Errorf("get an emulator for %s: %w", arch, err)
	}
	register := []string{"sh", "-ec", registerEmulator, emulator}
	cmd := command.New(ctx, "unshare", slices.Concat(namespaces, register, args)...)
	sameIDs := []syscall.SysProcIDMap{{Size: 1 << 16}}
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = sameIDs
	cmd.SysProcAttr.GidMappings = sameIDs
	cmd.SysProcAttr.GidMappingsEnableSetgroups = true
	return cmd, nil
}
