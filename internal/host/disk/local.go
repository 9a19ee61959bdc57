package disk

import (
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

// Local is this machine's file system. Only one process may write a path at a
// time, as a write also removes what a killed writer left.
type Local struct{}

func (Local) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

func (Local) Open(path string) (io.ReadSeekCloser, error) { return os.Open(path) }

func (Local) Lstat(path string) (Info, error) {
	found, err := os.Lstat(path)
	if err != nil {
		return Info{}, err
	}
	stat := found.Sys().(*syscall.Stat_t)
	// No ordinary tool can set the change time.
	stamp := fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
	info := Info{Mode: found.Mode(), Size: found.Size(), Written: found.ModTime(), Stamp: stamp}
	if found.Mode()&fs.ModeSymlink != 0 {
		info.Link, err = os.Readlink(path)
	}
	return info, err
}

func (Local) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (Local) Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (Local) MkdirAll(path string, mode fs.FileMode) error { return os.MkdirAll(path, mode) }

func (Local) Fill(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	atomicfile.Sweep(path)
	return atomicfile.Fill(path, mode, fill)
}

func (Local) Symlink(target, path string) error {
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func (Local) Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if err := atomicfile.SyncDir(filepath.Dir(to)); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(from))
}

func (Local) Remove(path string) error {
	atomicfile.Sweep(path)
	return os.Remove(path)
}

func (Local) RemoveAll(path string) error {
	atomicfile.Sweep(path)
	return os.RemoveAll(path)
}

func (Local) TryLock(path string) (func(), error) {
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

func (Local) Writers() int { return min(4, 2*runtime.NumCPU()) }
