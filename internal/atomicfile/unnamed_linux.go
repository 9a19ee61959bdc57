package atomicfile

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writeUnnamed writes and syncs a file with no name, and then gives it a
// temporary one beside path, as a link cannot replace a file.
func writeUnnamed(path string, data []byte) (string, error) {
	dir := filepath.Dir(path)
	f, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if _, err := f.Write(data); err != nil {
		return "", err
	}
	if err := f.Sync(); err != nil {
		return "", err
	}
	unnamed := fmt.Sprintf("/proc/self/fd/%d", f.Fd())
	temp := filepath.Join(dir, tempPrefix(path)+rand.Text())
	return temp, unix.Linkat(unix.AT_FDCWD, unnamed, unix.AT_FDCWD, temp, unix.AT_SYMLINK_FOLLOW)
}
