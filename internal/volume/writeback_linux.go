package volume

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is a hint that shortens the final sync.
func startWriteback(f *os.File, offset, length int64) {
	if length >= 1<<20 {
		_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
	}
}
