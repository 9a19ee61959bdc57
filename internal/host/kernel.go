package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// Filesystem describes a mounted filesystem.
type Filesystem struct {
	Device     uint64
	Size, Free int64
	NoExec     bool
	ReadOnly   bool
}

type localKernel struct{}

func (localKernel) Root() bool { return os.Geteuid() == 0 }

func (localKernel) Hostname() string {
	name, _ := os.Hostname()
	return name
}

func (localKernel) CPUs() int { return runtime.NumCPU() }

func (localKernel) Memory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad pointer.
	return int64(info.Totalram) * int64(info.Unit)
}

// Confined reports whether this process lacks CAP_SYS_RESOURCE, as it does in a system container.
func (localKernel) Confined() bool {
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	return err == nil && caps[0].Effective&(1<<unix.CAP_SYS_RESOURCE) == 0
}

// SetSysctl changes a kernel setting until the next boot.
func (localKernel) SetSysctl(key, value string) error {
	return os.WriteFile(SysctlPath(key), []byte(value), 0o644)
}

// nearest returns the closest folder at or above path that exists.
func nearest(path string) string {
	for !disk.Exists(disk.Local(), path) && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}

// FilesystemOf describes where a path is, or will be. What is unreadable shows as full.
func (localKernel) FilesystemOf(path string) Filesystem {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	_ = unix.Stat(nearest(path), &stat)
	_ = unix.Statfs(nearest(path), &fs)
	return Filesystem{
		Device:   stat.Dev,
		Size:     int64(fs.Blocks) * fs.Bsize,
		Free:     int64(fs.Bavail) * fs.Bsize,
		NoExec:   fs.Flags&unix.ST_NOEXEC != 0,
		ReadOnly: fs.Flags&unix.ST_RDONLY != 0,
	}
}

func (localKernel) Immutable(path string) string {
	var stat unix.Statx_t
	found := nearest(path)
	_ = unix.Statx(unix.AT_FDCWD, found, 0, 0, &stat) // What cannot be asked shows no attribute.
	if stat.Attributes&(unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) == 0 {
		return ""
	}
	return found
}

// SyncTime returns the 90th percentile of a few writes like etcd's, where path
// is or will be. It is zero if they could not be made.
func (localKernel) SyncTime(path string) time.Duration {
	f, err := os.OpenFile(nearest(path), os.O_WRONLY|unix.O_TMPFILE, 0o600) // It has no name, so it leaves no trace.
	if err != nil {
		return 0
	}
	defer f.Close()
	times := make([]time.Duration, 10)
	for i := range times {
		start := time.Now()
		if _, err := f.Write(make([]byte, 2048)); err != nil || unix.Fdatasync(int(f.Fd())) != nil {
			return 0
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[8]
}

// Unmount detaches every mount at or below the paths, so that removing them cannot reach into a volume.
func (localKernel) Unmount(trees []string) error {
	for _, tree := range trees {
		// Only the parent is resolved: removing a link does not reach what it points at.
		tree = filepath.Join(disk.Local().Resolve(filepath.Dir(tree)), filepath.Base(tree))
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(tree))
		if err != nil {
			return err
		}
		slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int { return len(b.Mountpoint) - len(a.Mountpoint) })
		for _, m := range mounts {
			err := unix.Unmount(m.Mountpoint, unix.MNT_DETACH)
			// A mount may already have gone with its peer.
			if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("unmount %s: %w", m.Mountpoint, err)
			}
		}
	}
	return nil
}
