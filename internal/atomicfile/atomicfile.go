// Package atomicfile writes files that appear whole or not at all, and stay
// after a power cut. Unlike renameio, it also builds for Windows.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// File is a file being written under a temporary name beside its destination.
type File struct {
	*os.File
	path string
}

// The leading dot keeps the kubelet from reading a half-written static pod.
func tempPrefix(path string) string { return "." + filepath.Base(path) + ".partial-" }

// IsSpecial reports whether path is a device, a pipe or a socket, which Commit would replace for every program.
func IsSpecial(path string) bool {
	if dir := filepath.Dir(path); dir == "/dev" || dir == "/dev/fd" { // /dev/stdout may lead to a regular file.
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// Create starts a file. Call Discard when done, whether or not Commit was called.
func Create(path string, mode fs.FileMode) (*File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), tempPrefix(path)+"*")
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			pathErr.Op, pathErr.Path = "create", path
		}
		return nil, err
	}
	file := &File{f, path}
	// Media with FAT have no modes, and may refuse one.
	if err := f.Chmod(mode); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) {
		file.Discard()
		return nil, err
	}
	return file, nil
}

// Commit syncs the file and gives it its name.
func (f *File) Commit() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), f.path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(f.path))
}

// Discard removes the file unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces a file with data.
func Write(path string, data []byte, mode fs.FileMode) error {
	return Fill(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Fill replaces a file with what fill writes, unless fill fails.
func Fill(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	f, err := Create(path, mode)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := fill(f); err != nil {
		return err
	}
	return f.Commit()
}

// Sweep removes what killed writers of path left behind. The caller must know
// that no writer is at work.
func Sweep(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), tempPrefix(path)) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), e.Name()))
		}
	}
}

// SyncDir makes changes to a folder's entries durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // Folders cannot be synced there.
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
