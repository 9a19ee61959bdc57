package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// createDisk makes the host's writable layer over the shared root, and its /var.
func (h container) createDisk(ctx context.Context) error {
	const units = "etc/systemd/system/"
	// With their modes spelled out, the caller's umask does not reach the host.
	dirs := []string{"-d", "-m", "755", h.path("root"), h.path("work"), h.path("upper", mediaPath),
		h.path("upper", units, "systemd-sysctl.service.d"), h.path("upper", "etc/systemd/journald.conf.d")}
	if err := command.Run(command.New(ctx, "install", dirs...)); err != nil {
		return err
	}
	if err := command.Run(command.New(ctx, "cp", "-a", filepath.Join(h.lab.state.Root, "var"), h.path("var"))); err != nil {
		return err
	}
	// Overlay options cannot hold every character that a path can.
	if err := os.Symlink(h.lab.state.Root, h.path("lower")); err != nil {
		return err
	}

	var machineID [16]byte
	_, _ = rand.Read(machineID[:]) // never fails
	for name, content := range map[string]string{
		"etc/hostname":    h.Name + "\n",
		"etc/hosts":       "127.0.0.1 localhost\n::1 localhost\n",
		"etc/resolv.conf": "",
		"etc/machine-id":  fmt.Sprintf("%x\n", machineID),

		"etc/systemd/journald.conf.d/lab.conf":      "[Journal]\nReadKMsg=no\nAudit=\n",
		units + "systemd-sysctl.service.d/lab.conf": "[Service]\nExecStart=\nExecStart=/lib/systemd/systemd-sysctl --prefix=/net\n",
	} {
		if err := os.WriteFile(h.path("upper", name), []byte(content), 0o644); err != nil {
			return err
		}
		if err := os.Chmod(h.path("upper", name), 0o644); err != nil {
			return err
		}
	}

	// These would act on the machine's kernel, consoles or disks, or look for a network.
	for _, unit := range []string{
		"systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "systemd-modules-load.service",
		"modprobe@.service", "systemd-journald-audit.socket", "systemd-pstore.service",
		"getty.target", "getty@.service", "console-getty.service", "dev-hugepages.mount",
		"sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount",
		"fstrim.timer", "e2scrub_all.timer", "e2scrub_reap.service", "apt-daily.timer", "apt-daily-upgrade.timer",
	} {
		if err := os.Symlink("/dev/null", h.path("upper", units, unit)); err != nil {
			return err
		}
	}
	return nil
}
