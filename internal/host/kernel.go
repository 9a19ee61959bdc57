package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func sysctlPath(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// Sysctl returns a kernel setting, or "" if the kernel lacks it.
func Sysctl(key string) string { return readLine(sysctlPath(key)) }

// SetSysctl changes a kernel setting until the next boot.
func SetSysctl(key, value string) error { return os.WriteFile(sysctlPath(key), []byte(value), 0o644) }

// HasModule reports whether a module is loaded or built in. A built-in module
// often has no entry in /sys/module, so its feature is the evidence.
func HasModule(name string) bool {
	switch name {
	case "overlay":
		return slices.Contains(strings.Fields(readLine("/proc/filesystems")), name)
	case "br_netfilter":
		return Sysctl("net.bridge.bridge-nf-call-iptables") != ""
	}
	return Exists("/sys/module/" + name)
}

// Swapping reports whether any swap space is on.
func Swapping() bool { return strings.Contains(readLine("/proc/swaps"), "\n") }

// CgroupV2 reports whether the host has the unified hierarchy.
func CgroupV2() bool { return Exists("/sys/fs/cgroup/cgroup.controllers") }

// Confined reports whether this process lacks CAP_SYS_RESOURCE, as it does in
// a system container.
func Confined() bool {
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	return err == nil && caps[0].Effective&(1<<unix.CAP_SYS_RESOURCE) == 0
}

// UnmountBelow detaches every mount inside the folders, so that removing them
// cannot reach into a volume.
func UnmountBelow(dirs []string) error {
	for _, dir := range dirs {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			continue
		}
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(resolved))
		if err != nil {
			return err
		}
		slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int { return len(b.Mountpoint) - len(a.Mountpoint) })
		for _, m := range mounts {
			if m.Mountpoint == resolved {
				continue
			}
			// A mount may already have gone with its peer.
			if err := unix.Unmount(m.Mountpoint, unix.MNT_DETACH); err != nil && err != unix.EINVAL && err != unix.ENOENT {
				return fmt.Errorf("unmount %s: %w", m.Mountpoint, err)
			}
		}
	}
	return nil
}
