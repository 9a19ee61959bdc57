package atomicfile

import (
	"os"
	"path/filepath"
)

// WriteSecret is Write with mode 0600, for keys. Where the file system allows,
// the data has no name until it is whole, so a killed writer leaves no part of it.
func WriteSecret(path string, data []byte) error {
	temp, err := writeUnnamed(path, data)
	if err != nil { // Write works everywhere, and reports a real fault under the file's name.
		return Write(path, data, 0o600)
	}
	if err := os.Rename(temp, path); err != nil {
		_ = os.Remove(temp)
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// IsTemporary reports whether a name is that of a file that was never committed.
func IsTemporary(name string) bool {
	matched, _ := filepath.Match(tempPrefix("*")+"*", name)
	return matched
}
