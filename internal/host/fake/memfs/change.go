package memfs

import (
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"
)

// MkdirAll makes a folder and its parents.
func (t *Tree) MkdirAll(name string, mode fs.FileMode) error {
	e := t.root
	for part := range strings.SplitSeq(name, "/") {
		if part == "" {
			continue
		}
		if e.children[part] == nil {
			e.children[part] = folder(mode)
		}
		e = e.children[part]
		if !e.mode.IsDir() {
			return failure("mkdir", name, syscall.ENOTDIR)
		}
	}
	return nil
}

// Mount makes a folder that can be emptied, but neither removed nor renamed.
func (t *Tree) Mount(name string) {
	if t.MkdirAll(name, 0o755) == nil {
		t.find(name).mounted = true
	}
}

func (t *Tree) place(op, name string, e *entry) error {
	parent := t.find(path.Dir(name))
	if parent == nil || !parent.mode.IsDir() {
		return failure(op, name, syscall.ENOENT)
	}
	if old := parent.children[path.Base(name)]; old != nil && old.mode.IsDir() {
		return failure(op, name, syscall.EEXIST)
	}
	t.stamps++
	e.stamp = t.stamps
	parent.children[path.Base(name)] = e
	return nil
}

// WriteFile replaces a file in a folder that exists. The tree keeps data.
func (t *Tree) WriteFile(name string, data []byte, mode fs.FileMode) error {
	return t.place("open", name, &entry{mode: mode, data: data, written: time.Now()})
}

// Put writes a file, with its folders and in place of whatever is there.
func (t *Tree) Put(name, text string) {
	t.Delete(name)
	_ = t.MkdirAll(path.Dir(name), 0o755)
	_ = t.WriteFile(name, []byte(text), 0o644) // Only a file in place of a parent stops it.
}

// Symlink replaces a path with a link to an absolute target.
func (t *Tree) Symlink(target, name string) error {
	return t.place("symlink", name, &entry{mode: fs.ModeSymlink | 0o777, link: target, written: time.Now()})
}

// Rename moves a file or a folder.
func (t *Tree) Rename(from, to string) error {
	e := t.find(from)
	switch {
	case e == nil:
		return failure("rename", from, syscall.ENOENT)
	case e.mounted:
		return failure("rename", from, syscall.EBUSY)
	}
	if err := t.place("rename", to, e); err != nil {
		return err
	}
	t.Delete(from)
	return nil
}

// Remove removes a file or an empty folder.
func (t *Tree) Remove(name string) error {
	e := t.find(name)
	switch {
	case e == nil:
		return failure("remove", name, syscall.ENOENT)
	case len(e.children) > 0:
		return failure("remove", name, syscall.ENOTEMPTY)
	}
	return t.RemoveAll(name)
}

// RemoveAll removes a path and all below it. It empties a mount, and then fails.
func (t *Tree) RemoveAll(name string) error {
	if e := t.find(name); e != nil && e.mounted {
		clear(e.children)
		return failure("unlinkat", name, syscall.EBUSY)
	}
	t.Delete(name)
	return nil
}

// Delete removes a path and all below it, mounted or not.
func (t *Tree) Delete(name string) {
	if parent := t.find(path.Dir(name)); parent != nil {
		delete(parent.children, path.Base(name))
	}
}
