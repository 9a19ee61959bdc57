package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
)

// scratch is an upstream's own folder. Its owner holds a lock in it, so a
// folder whose lock is free was left by a process that was killed.
type scratch struct {
	dir  string
	lock *flock.Flock
}

func scratchRoot(c *cache.Cache) string { return filepath.Join(filepath.Dir(c.Dir), "upstreams") }

func newScratch(ctx context.Context, c *cache.Cache) (*scratch, error) {
	if err := sweepScratch(ctx, c); err != nil {
		return nil, err
	}
	// This keeps a sweep from taking the folder before its lock is held.
	unlock, err := c.Lock(ctx, "scratch")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := os.MkdirAll(scratchRoot(c), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratchRoot(c), "")
	if err != nil {
		return nil, err
	}
	s := scratchAt(dir)
	return s, s.lock.Lock()
}

func scratchAt(dir string) *scratch {
	return &scratch{dir, flock.New(filepath.Join(dir, "lock"))}
}

func (s *scratch) remove() error { return errors.Join(os.RemoveAll(s.dir), s.lock.Unlock()) }

// sweepScratch removes the folders of upstreams that no longer run.
func sweepScratch(ctx context.Context, c *cache.Cache) error {
	unlock, err := c.Lock(ctx, "scratch")
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range subfolders(scratchRoot(c)) {
		s := scratchAt(filepath.Join(scratchRoot(c), name))
		if free, _ := s.lock.TryLock(); free {
			if err := s.remove(); err != nil {
				return fmt.Errorf("remove a stopped upstream: %w", err)
			}
		}
	}
	return nil
}

// subfolders names the folders in dir, which need not exist.
func subfolders(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}
