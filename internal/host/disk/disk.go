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
)

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("another process holds the lock")

// Info describes what is at a path, without following a link.
type Info struct {
	Mode    fs.FileMode
	Size    int64
	Written time.Time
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

	MkdirAll(path string, mode fs.FileMode) error
	// Fill replaces a file with what fill writes, unless fill fails.
	Fill(path string, mode fs.FileMode, fill func(io.Writer) error) error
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
