package host

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Memory returns the host's RAM in bytes.
func Memory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad pointer.
	return int64(info.Totalram) * int64(info.Unit)
}

// SELinuxEnforcing reports whether SELinux denies what its policy does not allow.
func SELinuxEnforcing() bool { return readLine("/sys/fs/selinux/enforce") == "1" }

// PortFree reports whether a TCP port could be listened on.
func PortFree(port int) bool {
	l, err := net.Listen("tcp4", ":"+strconv.Itoa(port))
	return err == nil && l.Close() == nil
}

// Filesystem describes a mounted filesystem.
type Filesystem struct {
	Device     uint64
	Size, Free int64
	NoExec     bool
}

// nearest returns the closest folder at or above path that exists.
func nearest(path string) string {
	for !Exists(path) && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}

// FilesystemOf describes where a path is, or will be.
func FilesystemOf(path string) Filesystem {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	_, _ = unix.Stat(nearest(path), &stat), unix.Statfs(nearest(path), &fs) // Unreadable shows as full.
	return Filesystem{stat.Dev, int64(fs.Blocks) * fs.Bsize, int64(fs.Bavail) * fs.Bsize, fs.Flags&unix.ST_NOEXEC != 0}
}

// SyncTime returns the 90th percentile of a few writes like etcd's, where path
// is or will be. It is zero if they could not be made.
func SyncTime(path string) time.Duration {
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
