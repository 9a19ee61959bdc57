package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
)

// Owned gives, for a folder that the site may share, patterns for the names
// that its program makes there. A folder that is not listed is wholly the program's.
type Owned map[string][]string

// Contents lists what Undo removes from the reserved folders. Unmount it first.
func (l *Ledger) Contents(owned Owned) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(l.Paths)) {
		if kind := l.Paths[path].Kind; kind == tree || kind == filled {
			paths = append(paths, l.contents(path, owned)...)
		}
	}
	return paths
}

func (l *Ledger) contents(dir string, owned Owned) []string {
	patterns, shared := owned[dir]
	names, _ := l.files.ReadDir(dir) // It may never have been made, or be a file.
	var paths []string
	for _, name := range names {
		ours := slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, name)
			return matches
		})
		if ours || !shared && notLostAndFound(name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// Undo puts every recorded path back as it was.
func (l *Ledger) Undo(owned Owned) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Nothing is saved: undoing twice is harmless, and a full disk must not stop it.
	return l.undo(slices.Sorted(maps.Keys(l.Paths)), owned)
}

// Release puts some files back as they were, and forgets them.
func (l *Ledger) Release(paths []string) error {
	return l.update(func() error { return l.undo(paths, nil) })
}

// Withdraw is Release for files whose readers must then restart.
func (l *Ledger) Withdraw(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return l.update(func() error {
		for _, path := range paths {
			l.mark(l.Paths[path].Restart)
		}
		return l.undo(paths, nil)
	})
}

func (l *Ledger) undo(sorted []string, owned Owned) error {
	for _, path := range slices.Backward(sorted) {
		if err := l.restore(path, owned); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("undo %s: %w", path, err)
		}
		delete(l.Paths, path)
	}
	return nil
}

func (l *Ledger) restore(path string, owned Owned) error {
	kind := l.Paths[path].Kind
	switch kind {
	case created:
		return l.files.Remove(path)
	case replaced:
		return l.duplicate(l.original(path), path)
	case tree, filled:
		for _, entry := range l.contents(path, owned) {
			if err := l.files.RemoveAll(entry); err != nil {
				return err
			}
		}
	}
	if kind == tree || kind == folder {
		_ = l.files.Remove(path) // It stays if someone else has put something in it, or mounted it.
	}
	return nil
}
