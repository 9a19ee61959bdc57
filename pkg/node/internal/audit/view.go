package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// view is a file system as the host or one process sees it.
type view struct {
	files disk.FS
	// root is empty for the host, and folder is where a relative path starts.
	root, folder string
}

// entry is a file or folder, with the facts of what a link leads to.
type entry struct {
	path string
	disk.Info
}

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

func (v view) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join("/", v.folder, name)
}

// resolve follows links itself, as the kernel would take an absolute one out of a container to the host's file.
func (v view) resolve(name string) (string, error) {
	done := "/"
	rest := strings.Split(v.absolute(name), "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		if next == "/" { // A process's root is a link that only the kernel can follow.
			done = next
			continue
		}
		info, err := v.files.Lstat(v.root + next)
		switch {
		case err != nil:
			return "", unreadable(name, err)
		case info.Link == "":
			done = next
			continue
		case links == maxLinks:
			return "", unreadable(name, syscall.ELOOP)
		case path.IsAbs(info.Link):
			done = "/"
		}
		links++
		rest = append(strings.Split(info.Link, "/"), rest...)
	}
	return v.root + done, nil
}

// unreadable names the path as the process knows it, and not by its way through /proc.
func unreadable(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("read %s: %w", name, err)
}

func (v view) stat(name string) (entry, error) {
	resolved, err := v.resolve(name)
	if err != nil {
		return entry{}, err
	}
	info, err := v.files.Lstat(resolved)
	if err != nil {
		return entry{}, unreadable(name, err)
	}
	return entry{v.absolute(name), info}, nil
}

func (v view) read(name string) ([]byte, error) {
	resolved, err := v.resolve(name)
	if err != nil {
		return nil, err
	}
	data, err := v.files.ReadFile(resolved)
	if err != nil {
		return nil, unreadable(name, err)
	}
	return data, nil
}

// walk lists a folder and all below it, by name. It does not enter a linked folder below the top.
func (v view) walk(folder string) ([]entry, error) {
	top, err := v.stat(folder)
	if err != nil || !top.Mode.IsDir() {
		return []entry{top}, err
	}
	resolved, err := v.resolve(folder)
	if err != nil {
		return nil, err
	}
	names, err := v.files.ReadDir(resolved)
	if err != nil {
		return nil, unreadable(folder, err)
	}
	entries := []entry{top}
	for _, name := range names {
		below, err := v.walkChild(path.Join(top.path, name), path.Join(resolved, name))
		switch {
		case errors.Is(err, fs.ErrNotExist): // It went meanwhile, or is a link to nothing.
		case err != nil:
			return nil, err
		default:
			entries = append(entries, below...)
		}
	}
	return entries, nil
}

func (v view) walkChild(name, resolved string) ([]entry, error) {
	if info, err := v.files.Lstat(resolved); err == nil && info.Mode.IsDir() {
		return v.walk(name)
	}
	e, err := v.stat(name)
	return []entry{e}, err
}
