package disk

import (
	"syscall"
	"testing"
)

func TestNewFoldersHaveTheirModeWhateverTheUmask(t *testing.T) {
	dir := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o077))
	if err := Local().MkdirAll(dir+"/site/etcd", 0o755); err != nil {
		t.Fatal(err)
	}
	if info, _ := Local().Lstat(dir + "/site"); info.Mode.Perm() != 0o755 {
		t.Errorf("the folder has mode %s", info.Mode)
	}
}
