//go:build !linux

package atomicfile

import "errors"

// writeUnnamed needs O_TMPFILE, which only Linux has.
func writeUnnamed(string, []byte) (string, error) { return "", errors.ErrUnsupported }
