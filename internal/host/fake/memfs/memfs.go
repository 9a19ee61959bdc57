// Package memfs is a file tree in memory. It is not safe for concurrent use.
package memfs

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

type entry struct {
	mode     fs.FileMode
	data     []byte
	link     string
	children map[string]*entry
	stamp    int
	written  time.Time
	mounted  bool
	// parsed is what Parse made of data.
	parsed any
}

// Tree is a file system. Only the last element of a path may be a link.
type Tree struct {
	root   *entry
	stamps int
}

// New returns a tree with nothing but its root.
func New() *Tree { return &Tree{root: folder(0o755)} }

func folder(mode fs.FileMode) *entry {
	return &entry{mode: mode | fs.ModeDir, children: map[string]*entry{}}
}

// Clone returns an independent copy.
func (t *Tree) Clone() *Tree { return &Tree{root: t.root.clone(), stamps: t.stamps} }

func (e *entry) clone() *entry {
	copied := *e
	copied.children = maps.Clone(e.children)
	for name, child := range e.children {
		copied.children[name] = child.clone()
	}
	return &copied
}

func failure(op, name string, cause syscall.Errno) error {
	return &fs.PathError{Op: op, Path: name, Err: cause}
}

func (t *Tree) find(name string) *entry {
	e := t.root
	for part := range strings.SplitSeq(name, "/") {
		if part != "" && e != nil {
			e = e.children[part]
		}
	}
	return e
}

func (t *Tree) follow(name string) *entry {
	e := t.find(name)
	if e != nil && e.link != "" {
		return t.find(e.link)
	}
	return e
}

// Exists reports whether anything is at a path.
func (t *Tree) Exists(name string) bool { return t.find(name) != nil }

// IsDir reports whether a path is a folder.
func (t *Tree) IsDir(name string) bool {
	e := t.follow(name)
	return e != nil && e.mode.IsDir()
}

// ReadFile returns a file's content, which the caller must not change.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	e := t.follow(name)
	switch {
	case e == nil:
		return nil, failure("open", name, syscall.ENOENT)
	case e.mode.IsDir():
		return nil, failure("read", name, syscall.EISDIR)
	}
	return e.data, nil
}

// Text returns a file's content, or "" if it cannot be read.
func (t *Tree) Text(name string) string {
	data, _ := t.ReadFile(name)
	return string(data)
}

// Parse returns what parse makes of a file, or the zero value if there is none. It parses each content once.
func Parse[T any](t *Tree, name string, parse func([]byte) T) (value T) {
	e := t.follow(name)
	if e == nil {
		return value
	}
	value, known := e.parsed.(T)
	if !known {
		value = parse(e.data)
		e.parsed = value
	}
	return value
}

// Lstat describes a path without following a link.
func (t *Tree) Lstat(name string) (disk.Info, error) {
	e := t.find(name)
	if e == nil {
		return disk.Info{}, failure("lstat", name, syscall.ENOENT)
	}
	size := int64(len(e.data))
	return disk.Info{Mode: e.mode, Size: size, Written: e.written, Link: e.link, Stamp: strconv.Itoa(e.stamp)}, nil
}

// ReadDir returns a folder's names, sorted.
func (t *Tree) ReadDir(name string) ([]string, error) {
	e := t.follow(name)
	switch {
	case e == nil:
		return nil, failure("open", name, syscall.ENOENT)
	case !e.mode.IsDir():
		return nil, failure("readdir", name, syscall.ENOTDIR)
	}
	return slices.Sorted(maps.Keys(e.children)), nil
}

// Resolve follows a link. A path that does not exist resolves to itself.
func (t *Tree) Resolve(name string) string {
	if e := t.find(name); e != nil && e.link != "" && t.Exists(e.link) {
		return e.link
	}
	return name
}

// Files lists the files and links at or below a path, sorted.
func (t *Tree) Files(name string) []string {
	e := t.find(name)
	if e == nil {
		return nil
	}
	if !e.mode.IsDir() {
		return []string{name}
	}
	var files []string
	for _, child := range slices.Sorted(maps.Keys(e.children)) {
		files = append(files, t.Files(path.Join(name, child))...)
	}
	return files
}
