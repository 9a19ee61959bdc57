// Package cache keeps what the lab has built, keyed by the recipe that made it.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Root returns the folder that holds the lab's builds and state.
func Root() (string, error) {
	if dir := os.Getenv("KUBEFERRY_LAB_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the lab's cache: %w", err)
	}
	return filepath.Join(dir, "kubeferry-lab"), nil
}

// Cache is safe for use by several goroutines and processes.
type Cache struct {
	Dir string
	Log *log.Logger
}

// Open returns the cache under Root. Progress goes to w, which may be nil.
func Open(w io.Writer) (*Cache, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	if w == nil {
		w = io.Discard
	}
	c := &Cache{Dir: filepath.Join(root, "builds"), Log: log.New(w, "lab: ", 0)}
	return c, os.MkdirAll(c.Dir, 0o755)
}

// Lock takes the named lock, across processes too, and returns its release.
func (c *Cache) Lock(ctx context.Context, name string) (func(), error) {
	lock := flock.New(filepath.Join(c.Dir, name+".lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Get returns the folder for name and the JSON form of recipe, calling fill on
// an empty one unless an earlier call finished. Callers must not change it.
//
// A marker records success, and not a rename, since conda's programs remember
// the path they were installed at.
func (c *Cache) Get(ctx context.Context, name string, recipe any, fill func(dir string) error) (string, error) {
	encoded, err := json.Marshal(recipe)
	if err != nil {
		return "", fmt.Errorf("encode the recipe of %s: %w", name, err)
	}
	sum := sha256.Sum256(encoded)
	key := fmt.Sprintf("%s-%x", name, sum[:6])
	unlock, err := c.Lock(ctx, key)
	if err != nil {
		return "", err
	}
	defer unlock()

	dir := filepath.Join(c.Dir, key)
	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", fmt.Errorf("make %s: %w", name, err)
	}
	start := time.Now()
	if err := fill(dir); err != nil {
		return "", errors.Join(fmt.Errorf("make %s: %w", name, err), os.RemoveAll(dir))
	}
	c.Log.Printf("made %s (%s)", name, time.Since(start).Round(time.Second))
	return dir, os.WriteFile(marker, nil, 0o644)
}
