package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
)

// Local returns this machine's file system. Only one process may write a path at a
// time, as a write also removes what a killed writer left.
func Local() FS { return local{} }

type local struct{}

func (local) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

func (local) Open(path string) (io.ReadSeekCloser, error) { return os.Open(path) }

func (local) Lstat(path string) (Info, error) {
	found, err := os.Lstat(path)
	if err != nil {
		return Info{}, err
	}
	stat := found.Sys().(*syscall.Stat_t)
	// No ordinary tool can set the change time.
	stamp := fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
	info := Info{Mode: found.Mode(), Size: found.Size(), Written: found.ModTime(), Stamp: stamp}
	info.User = int(stat.Uid)
	info.Group = int(stat.Gid)
	if found.Mode()&fs.ModeSymlink != 0 {
		info.Link, err = os.Readlink(path)
	}
	return info, err
}

func (local) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (local) Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (l local) MkdirAll(path string, mode fs.FileMode) error {
	var missing []string
	for dir := filepath.Clean(path); !Exists(l, dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		missing = append(missing, dir)
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	for _, dir := range missing {
		if err := os.Chmod(dir, mode); err != nil {
			return err
		}
	}
	return nil
}

func (local) Chown(path string, user, group int) error { return os.Lchown(path, user, group) }

func (local) Fill(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	atomicfile.Sweep(path)
	return atomicfile.Fill(path, mode, fill)
}

func (local) Symlink(target, path string) error {
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func (local) Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if err := atomicfile.SyncDir(filepath.Dir(to)); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(from))
}

func (local) Remove(path string) error {
	atomicfile.Sweep(path)
	if err := os.Remove(path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func (local) RemoveAll(path string) error {
	atomicfile.Sweep(path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func (local) TryLock(path string) (func(), error) {
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrLocked
	}
	return func() { _ = lock.Close() }, nil
}

func (local) Writers() int { return min(4, 2*runtime.NumCPU()) }
