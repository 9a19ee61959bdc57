// Package disk is a host's files. Every change is atomic and survives a power cut.
package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/parallel"
)

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("another process holds the lock")

// Info describes what is at a path, without following a link.
type Info struct {
	Mode    fs.FileMode
	Size    int64
	Written time.Time
	// User and Group are the numbers of its owners.
	User, Group int
	// Link is a symbolic link's target.
	Link string
	// Stamp changes whenever the file does.
	Stamp string
}

// FS is a host's file system, addressed by the host's own paths.
type FS interface {
	ReadFile(path string) ([]byte, error)
	Open(path string) (io.ReadSeekCloser, error)
	Lstat(path string) (Info, error)
	// ReadDir returns a folder's names, sorted.
	ReadDir(path string) ([]string, error)
	// Resolve follows links. A path that does not exist resolves to itself.
	Resolve(path string) string

	// MkdirAll gives the folders that it makes this mode, whatever the umask.
	MkdirAll(path string, mode fs.FileMode) error
	// Fill replaces a file with what fill writes, unless fill fails.
	Fill(path string, mode fs.FileMode, fill func(io.Writer) error) error
	// Chown does not follow a link.
	Chown(path string, user, group int) error
	Symlink(target, path string) error
	Rename(from, to string) error
	// Remove removes a file or an empty folder.
	Remove(path string) error
	RemoveAll(path string) error

	// TryLock takes a lock that ends with the process, or returns ErrLocked.
	TryLock(path string) (unlock func(), err error)
	// Writers is how many files are worth writing at once.
	Writers() int
}

// Exists reports whether anything is at path.
func Exists(files FS, path string) bool {
	_, err := files.Lstat(path)
	return err == nil
}

// WaitForLock takes a lock once it is free.
func WaitForLock(ctx context.Context, files FS, lock string) (unlock func(), err error) {
	for {
		unlock, err := files.TryLock(lock)
		if !errors.Is(err, ErrLocked) {
			return unlock, err
		}
		if !parallel.Sleep(ctx, 100*time.Millisecond) {
			return nil, context.Cause(ctx)
		}
	}
}

// IsLocked reports whether a process holds a lock. Asking takes it for a moment, so its users must wait for it.
func IsLocked(files FS, lock string) bool {
	unlock, err := files.TryLock(lock)
	if err == nil {
		unlock()
	}
	return errors.Is(err, ErrLocked)
}

// Write replaces a file with data.
func Write(files FS, path string, data []byte, mode fs.FileMode) error {
	return files.Fill(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Sum returns a file's digest.
func Sum(ctx context.Context, files FS, path string) (digest.Digest, error) {
	f, err := files.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum, _, err := blob.Sum(ctx, f)
	return sum, err
}
