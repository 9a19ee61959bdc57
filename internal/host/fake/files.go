package fake

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"maps"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

// files is a process's disk.FS.
type files struct{ *Process }

func (f files) ReadFile(name string) ([]byte, error) {
	data, err := read(f.Process, func() ([]byte, error) { return f.Machine.disk.ReadFile(name) })
	return bytes.Clone(data), err
}

type openFile struct{ *bytes.Reader }

func (openFile) Close() error { return nil }

func (f files) Open(name string) (io.ReadSeekCloser, error) {
	data, err := read(f.Process, func() ([]byte, error) { return f.Machine.disk.ReadFile(name) })
	if err != nil {
		return nil, err
	}
	return openFile{bytes.NewReader(data)}, nil
}

func (f files) Lstat(name string) (disk.Info, error) {
	return read(f.Process, func() (disk.Info, error) { return f.Machine.disk.Lstat(name) })
}

func (f files) ReadDir(name string) ([]string, error) {
	return read(f.Process, func() ([]string, error) { return f.Machine.disk.ReadDir(name) })
}

func (f files) Resolve(name string) string {
	resolved, _ := read(f.Process, func() (string, error) { return f.Machine.disk.Resolve(name), nil })
	return cmp.Or(resolved, name)
}

func (f files) MkdirAll(name string, mode fs.FileMode) error {
	return f.now(func() error { return f.Machine.disk.MkdirAll(name, mode) })
}

func (f files) change(do func(*memfs.Tree) error) error {
	return f.now(f.changing(func() error {
		f.world.touch()
		return do(f.Machine.disk)
	}))
}

func (f files) Fill(name string, mode fs.FileMode, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return err
	}
	return f.change(func(tree *memfs.Tree) error {
		err := tree.WriteFile(name, content.Bytes(), mode)
		if err == nil {
			f.world.emit(Wrote{By: f.Process, Path: name, Data: content.Bytes()})
		}
		return err
	})
}

// Chown has nothing to do, as all files are root's.
func (files) Chown(string, int, int) error { return nil }

func (f files) Symlink(target, name string) error {
	return f.change(func(tree *memfs.Tree) error { return tree.Symlink(target, name) })
}

func (f files) Rename(from, to string) error {
	return f.change(func(tree *memfs.Tree) error { return tree.Rename(from, to) })
}

func (f files) Remove(name string) error { return f.remove(name, (*memfs.Tree).Remove) }

func (f files) RemoveAll(name string) error { return f.remove(name, (*memfs.Tree).RemoveAll) }

func (f files) remove(name string, remove func(*memfs.Tree, string) error) error {
	return f.change(func(tree *memfs.Tree) error {
		gone := map[string][]byte{}
		for _, file := range tree.Files(name) {
			gone[file], _ = tree.ReadFile(file) // A link may point at nothing.
		}
		err := remove(tree, name)
		maps.DeleteFunc(gone, func(file string, _ []byte) bool { return tree.Exists(file) })
		if len(gone) > 0 {
			f.world.emit(Deleted{By: f.Process, Files: gone})
		}
		return err
	})
}

func (f files) TryLock(name string) (func(), error) {
	m := f.Machine
	unlock := func() {
		_ = f.now(func() error { // A dead process has lost its locks.
			delete(m.locks, name)
			return nil
		})
	}
	return read(f.Process, func() (func(), error) {
		if m.locks[name] != nil {
			return nil, disk.ErrLocked
		}
		m.locks[name] = f.Process
		return unlock, nil
	})
}

// Writers is one, so that the order of writes is the same in every run.
func (files) Writers() int { return 1 }
