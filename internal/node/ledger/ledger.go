// Package ledger changes a host's files and records each change before making
// it, so that a killed run can resume and a reset can undo exactly that.
package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

const format = 1

// What undoing does with a path.
const (
	created  = "file"     // remove it
	replaced = "replaced" // put the saved original back
	folder   = "folder"   // remove it if it is empty
	tree     = "tree"     // remove what its program put in it, and then the folder if that leaves it empty
	filled   = "filled"   // it was an empty folder: remove what its program put in it
	foreign  = "foreign"  // leave it
)

// What a ledger keeps in its folder.
const (
	FileName      = "ledger.json"
	OriginalsName = "originals"
)

type entry struct {
	Kind string `json:"kind"`
	// Group names the set of files that it belongs to.
	Group   string   `json:"group,omitempty"`
	Restart []string `json:"restart,omitempty"`
	// Digest was the content when the file had this Stamp.
	Digest digest.Digest `json:"digest,omitempty"`
	Stamp  string        `json:"stamp,omitempty"`
}

type record struct {
	Format int               `json:"format"`
	Paths  map[string]*entry `json:"paths"`
	// Pending are the units that have not restarted since their files changed.
	Pending map[string]bool `json:"pending"`
	// Before are values that settings had before they were first changed.
	Before map[string]string `json:"before"`
}

// Ledger is safe for concurrent use within one process.
type Ledger struct {
	// Thorough hashes every large file, even if its size and times are unchanged.
	Thorough bool

	files disk.FS
	dir   string
	mu    sync.Mutex
	record
}

// ErrDamaged says that the ledger's file cannot be understood.
var ErrDamaged = errors.New("it is damaged")

// Empty returns the ledger of a host that has not been changed.
func Empty(files disk.FS, dir string) *Ledger {
	empty := record{format, map[string]*entry{}, map[string]bool{}, map[string]string{}}
	return &Ledger{files: files, dir: dir, record: empty}
}

// Open reads the ledger in dir. It creates nothing until the first change.
func Open(files disk.FS, dir string) (*Ledger, error) {
	l := Empty(files, dir)
	data, err := files.ReadFile(l.file())
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = l.decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", l.file(), err)
	}
	return l, nil
}

func (r *record) decode(data []byte) error {
	r.Format = 0
	err := json.Unmarshal(data, r)
	if r.Format > format {
		return fmt.Errorf("its ledger format %d needs a newer nodeinstall; this one reads %d", r.Format, format)
	}
	whole := r.Paths != nil && r.Pending != nil && r.Before != nil
	if err != nil || r.Format != format || !whole || slices.Contains(slices.Collect(maps.Values(r.Paths)), nil) {
		return ErrDamaged
	}
	return nil
}

func (l *Ledger) file() string { return filepath.Join(l.dir, FileName) }

func (l *Ledger) original(path string) string {
	return filepath.Join(l.dir, OriginalsName, digest.FromString(path).Encoded())
}

// update changes the record and makes that durable.
func (l *Ledger) update(change func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.files.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	data, err := json.Marshal(l.record)
	if err != nil {
		return err
	}
	return disk.Write(l.files, l.file(), data, 0o600)
}

// Stale reports whether a unit has yet to restart.
func (l *Ledger) Stale(unit string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Pending[unit]
}

// Invalidate records that units must restart.
func (l *Ledger) Invalidate(units ...string) error {
	return l.update(func() error {
		l.mark(units)
		return nil
	})
}

func (l *Ledger) mark(units []string) {
	for _, unit := range units {
		l.Pending[unit] = true
	}
}

// Restarted records that a unit runs with its current files.
func (l *Ledger) Restarted(unit string) error {
	if !l.Stale(unit) {
		return nil
	}
	return l.update(func() error {
		delete(l.Pending, unit)
		return nil
	})
}

// Remember keeps a setting's first known value.
func (l *Ledger) Remember(key, value string) error {
	return l.update(func() error {
		if _, known := l.Before[key]; !known {
			l.Before[key] = value
		}
		return nil
	})
}

// Forget drops a setting that has been put back.
func (l *Ledger) Forget(key string) error {
	return l.update(func() error {
		delete(l.Before, key)
		return nil
	})
}

// Group lists the paths of a set of files.
func (l *Ledger) Group(name string) []string {
	return l.pathsWhere(func(e *entry) bool { return e.Group == name })
}

// Written lists the paths of all the files that Undo would remove or put back.
func (l *Ledger) Written() []string {
	return l.pathsWhere(func(e *entry) bool { return e.Kind == created || e.Kind == replaced })
}

func (l *Ledger) pathsWhere(keep func(*entry) bool) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Paths)), func(path string) bool { return !keep(l.Paths[path]) })
}

// ReadBy lists the paths of a set of files that a unit reads at its start.
func (l *Ledger) ReadBy(group, unit string) []string {
	paths := l.Group(group)
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(paths, func(path string) bool {
		return l.Paths[path] == nil || !slices.Contains(l.Paths[path].Restart, unit)
	})
}

// Knows reports whether a path is on record.
func (l *Ledger) Knows(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Paths[path] != nil
}

// Reserve records paths that other programs will create and fill. One that
// already has content is left alone by Undo.
func (l *Ledger) Reserve(paths ...string) error {
	return l.update(func() error {
		for _, path := range paths {
			if l.Paths[path] != nil {
				continue
			}
			l.claimParents(path)
			kind := foreign
			if entries, err := l.files.ReadDir(path); errors.Is(err, fs.ErrNotExist) {
				kind = tree
			} else if err == nil && !slices.ContainsFunc(entries, notLostAndFound) {
				kind = filled
			}
			l.Paths[path] = &entry{Kind: kind}
		}
		return nil
	})
}

// Expect records folders that other programs may create. Undo removes them only if they are empty.
func (l *Ledger) Expect(dirs ...string) error {
	return l.update(func() error {
		for _, dir := range dirs {
			l.claimParents(filepath.Join(dir, "any"))
		}
		return nil
	})
}

func notLostAndFound(name string) bool { return name != "lost+found" }

func (l *Ledger) claimParents(path string) {
	for dir := filepath.Dir(path); l.Paths[dir] == nil; dir = filepath.Dir(dir) {
		if _, err := l.files.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return
		}
		l.Paths[dir] = &entry{Kind: folder}
	}
}
