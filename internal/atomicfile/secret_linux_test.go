package atomicfile

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A kill leaves behind whatever has a name at that moment.
func TestASecretHasNoNameUntilItIsWhole(t *testing.T) {
	dir := t.TempDir()
	probe, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("this file system has no unnamed files")
	}
	check(t, err)
	defer probe.Close()
	watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(t, err)
	defer unix.Close(watcher)
	_, err = unix.InotifyAddWatch(watcher, dir, unix.IN_CREATE|unix.IN_MODIFY)
	check(t, err)

	path := filepath.Join(dir, "cp1.kit")
	check(t, WriteSecret(path, []byte("key")))

	events := make([]byte, 4096)
	_, err = unix.Read(watcher, events)
	check(t, err)
	var first unix.InotifyEvent
	_, err = binary.Decode(events, binary.NativeEndian, &first)
	check(t, err)
	if first.Mask&unix.IN_MODIFY == 0 {
		t.Error("the file had a name before it was written")
	}
	data, err := os.ReadFile(path)
	check(t, err)
	if string(data) != "key" {
		t.Errorf("the file holds %q", data)
	}
}
