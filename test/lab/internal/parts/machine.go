package parts

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// MaxMachines is how many addresses an image has settings for.
const MaxMachines = 8

// Each profile's script runs in the new root, after common.sh.
//
//go:embed profiles/*.sh
var profileScripts embed.FS

var profilePackages = map[string][]string{
	"stock":  {"systemd-resolved", "apparmor", "nftables", "zram-tools"},
	"arm64":  {"systemd-resolved", "apparmor", "nftables", "zram-tools"},
	"ubuntu": {"systemd-resolved", "apparmor", "ufw", "cloud-init"},
	"rhel": {
		"network-manager", "firewalld", "fapolicyd", "auditd", "ca-certificates",
		"selinux-basics", "selinux-policy-default", "policycoreutils-python-utils",
	},
}

const packImage = `ssh-keygen -q -t ed25519 -N '' -f key
cat key.pub >>root/root/.ssh/authorized_keys
cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd.img
cp root/etc/kernel/cmdline cmdline
if [ -e root/etc/selinux/default ]; then
	chroot root setfiles -F /etc/selinux/default/contexts/files/file_contexts /
fi
mke2fs -q -t ext4 -L root -d root root.img 24G
rm -r root`

// MachineImage installs QEMU, and returns a folder with Debian 13 under a profile's conditions:
// root.img, vmlinuz, initrd.img, the kernel's cmdline and the key that logs in as root.
func MachineImage(ctx context.Context, c *cache.Cache, profile string, extra []string) (string, error) {
	packages, known := profilePackages[profile]
	if !known {
		return "", fmt.Errorf("there is no profile %q; the lab has stock, rhel, ubuntu and arm64", profile)
	}
	if Native != "amd64" {
		return "", fmt.Errorf("the lab's virtual machines need amd64, and this machine is %s", Native)
	}
	arch := ProfileArch(profile)
	emulator := map[string]string{"amd64": "qemu-system-x86", "arm64": "qemu-system-arm"}[arch]
	tools := []string{emulator, "qemu-utils", "e2fsprogs", "dosfstools", "mtools", "openssh-client"}
	if err := install(ctx, c, tools...); err != nil {
		return "", err
	}
	packages = slices.Concat(packages, extra, []string{
		"linux-image-cloud-" + arch, "initramfs-tools", "udev", "systemd", "systemd-sysv", "dbus", "e2fsprogs",
		"openssh-server", "sudo", "iproute2", "iputils-ping", "kmod", "procps", "mount",
	})
	slices.Sort(packages)
	args := []string{
		"--mode=root", "--variant=minbase", "--include=" + strings.Join(slices.Compact(packages), ","),
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		`--customize-hook=chroot "$1" sh -euc "$(cat setup.sh)"`,
		"trixie",
	}
	setup, err := setupScript(profile)
	if err != nil {
		return "", err
	}
	return c.Get(ctx, "machine-"+profile, []any{args, setup, packImage}, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "setup.sh"), []byte(setup), 0o644); err != nil {
			return err
		}
		if err := mmdebstrap(ctx, c, dir, arch, args); err != nil {
			return err
		}
		pack := command.New(ctx, "sh", "-euc", packImage)
		pack.Dir = dir
		return command.Run(pack)
	})
}

// ProfileArch returns the architecture of a profile's machines.
func ProfileArch(profile string) string {
	if profile == "arm64" {
		return profile
	}
	return "amd64"
}

func setupScript(profile string) (string, error) {
	if profile == "arm64" {
		profile = "stock"
	}
	script := fmt.Sprintf("machines=%d\n", MaxMachines)
	for _, name := range []string{"common", profile} {
		text, err := profileScripts.ReadFile("profiles/" + name + ".sh")
		if err != nil {
			return "", err
		}
		script += string(text)
	}
	return script, nil
}
