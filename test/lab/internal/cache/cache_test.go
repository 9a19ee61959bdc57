package cache

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGetFillsOncePerFinishedRecipe(t *testing.T) {
	t.Setenv("KUBEFERRY_LAB_CACHE", t.TempDir())
	c, err := Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	get := func(recipe string, wantFill bool) string {
		t.Helper()
		filled := false
		dir, err := c.Get(t.Context(), "part", recipe, func(dir string) error {
			filled = true
			return os.Mkdir(filepath.Join(dir, "result"), 0o755) // fails unless dir is empty
		})
		if err != nil || filled != wantFill {
			t.Fatalf("Get(%s): filled = %t, want %t; error %v", recipe, filled, wantFill, err)
		}
		return dir
	}
	dir := get("one", true)
	get("one", false)
	get("two", true)

	// This is what a killed fill leaves.
	if err := os.Remove(filepath.Join(dir, ".complete")); err != nil {
		t.Fatal(err)
	}
	get("one", true)
}
