package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
)

// Trees lists the folders whose content Undo removes. Unmount all below them first.
func (l *Ledger) Trees() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Paths)), func(path string) bool {
		return l.Paths[path].Kind != tree && l.Paths[path].Kind != filled
	})
}

// Undo puts every recorded path back as it was.
func (l *Ledger) Undo() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Nothing is saved: undoing twice is harmless, and a full disk must not stop it.
	return l.undo(slices.Sorted(maps.Keys(l.Paths)))
}

func (l *Ledger) undo(sorted []string) error {
	for _, path := range slices.Backward(sorted) {
		if err := l.restore(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("undo %s: %w", path, err)
		}
		delete(l.Paths, path)
	}
	return nil
}

func (l *Ledger) restore(path string) error {
	atomicfile.Sweep(path)
	switch l.Paths[path].Kind {
	case created:
		return os.Remove(path)
	case replaced:
		return duplicate(l.original(path), path)
	case tree:
		return os.RemoveAll(path)
	case folder:
		_ = os.Remove(path) // It stays if someone else has put something in it.
	case filled:
		entries, err := os.ReadDir(path)
		for _, e := range entries {
			if notLostAndFound(e) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(path, e.Name())))
			}
		}
		return err
	}
	return nil
}

// Discard removes the ledger itself, after Undo.
func (l *Ledger) Discard() error { return os.RemoveAll(l.file()) }
