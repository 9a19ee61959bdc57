package volume

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is a hint that shortens the final sync.
func startWriteback(f *os.File, offset, length int64) {
	if length >= 1<<20 {
		_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
	}
}

// reserve finds a full disk, or a file too large for it, before any download.
// Not every file system can reserve space, so other errors mean nothing.
func reserve(f *os.File, size int64) error {
	err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) // Without the flag, FAT would write zeros.
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EFBIG) {
		return err
	}
	return nil
}
