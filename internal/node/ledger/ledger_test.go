package ledger

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

func check(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func contents(root string) map[string]string {
	all := map[string]string{}
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
		data, _ := os.ReadFile(path)
		link, _ := os.Readlink(path)
		all[path] = fmt.Sprint(info.Mode(), link, string(data))
		return nil
	})
	return all
}

func TestUndoAfterAnyWritesLeavesTheHostAsItWas(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		root, home := t.TempDir(), t.TempDir()
		check(r, os.WriteFile(root+"/theirs", []byte("original"), 0o640))
		check(r, os.Symlink("elsewhere", root+"/link"))
		before := contents(root)
		for range rapid.IntRange(1, 3).Draw(r, "runs") {
			l, err := Open(disk.Local(), home)
			check(r, err)
			var files []File
			for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"theirs", "link", "new", "a/b/deep"}), rapid.ID).Draw(r, "paths") {
				files = append(files, File{Path: root + "/" + name, Mode: 0o600, Data: []byte(rapid.String().Draw(r, "data")), Link: rapid.SampledFrom([]string{"", "x"}).Draw(r, "link")})
			}
			_, err = l.Write(t.Context(), InGroup("group", files...))
			check(r, err)
			check(r, l.Release(l.LeftOver("group", files)))
			if left := l.Diff(t.Context(), files); len(left) > 0 {
				r.Fatalf("still differs: %v", left)
			}
		}
		l, err := Open(disk.Local(), home)
		check(r, err)
		check(r, l.Undo(nil))
		if diff := cmp.Diff(before, contents(root)); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestAFailedWriteKeepsTheFileAndRemembersTheRestart(t *testing.T) {
	path, home := t.TempDir()+"/kubelet", t.TempDir()
	check(t, os.WriteFile(path, []byte("old"), 0o755))
	_, err := Empty(disk.Local(), home).Write(t.Context(), []File{{
		Path: path, Mode: 0o755, Digest: digest.FromString("new"), Restart: []string{"kubelet"},
		Open: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)), nil
		}}})
	l, openErr := Open(disk.Local(), home)
	check(t, openErr)
	if data, _ := os.ReadFile(path); err == nil || string(data) != "old" || !l.Stale("kubelet") {
		t.Errorf("got %v, %q and stale=%t", err, data, l.Stale("kubelet"))
	}
}

func TestDiffHidesSecrets(t *testing.T) {
	dir := t.TempDir()
	changes := Empty(disk.Local(), dir).Diff(t.Context(), []File{
		{Path: dir + "/key", Data: []byte("hidden"), Secret: true},
		{Path: dir + "/unit", Data: []byte("shown")},
	})
	if text := fmt.Sprint(changes); strings.Contains(text, "hidden") || !strings.Contains(text, "+shown") {
		t.Error(text)
	}
}

func TestUndoEmptiesOnlyFoldersThatWereEmpty(t *testing.T) {
	root, l := t.TempDir(), Empty(disk.Local(), t.TempDir())
	check(t, os.MkdirAll(root+"/mount/lost+found", 0o700))
	check(t, os.MkdirAll(root+"/theirs/data", 0o700))
	before := contents(root)
	check(t, l.Reserve(root+"/mount", root+"/theirs", root+"/var/new"))
	check(t, os.MkdirAll(root+"/mount/pods", 0o700))
	check(t, os.MkdirAll(root+"/var/new/pods", 0o700))
	check(t, l.Undo(nil))
	if diff := cmp.Diff(before, contents(root)); diff != "" {
		t.Error(diff)
	}
}

func TestUndoLeavesWhatTheSiteAddedToADataFolder(t *testing.T) {
	root := t.TempDir()
	l := Empty(disk.Local(), t.TempDir())
	check(t, os.Mkdir(root+"/empty", 0o700))
	check(t, l.Reserve(root+"/empty", root+"/new"))
	for _, dir := range []string{"/empty/reports", "/new/reports"} {
		check(t, os.MkdirAll(root+dir, 0o700))
	}
	want := contents(root)
	for _, dir := range []string{"/empty/pods/a", "/new/pods/a"} {
		check(t, os.MkdirAll(root+dir, 0o700))
	}
	check(t, l.Undo(Owned{root + "/empty": {"pods"}, root + "/new": {"p*"}}))
	if diff := cmp.Diff(want, contents(root)); diff != "" {
		t.Error(diff)
	}
}

func TestDiffHidesPasswordsInSettings(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/config.toml", []byte("password = 'old one'\n"), 0o600))
	file := File{Path: dir + "/config.toml", Data: []byte("password = 'new one'\nroot = '/var'\n")}
	text := fmt.Sprint(Empty(disk.Local(), dir).Diff(t.Context(), []File{file}))
	if strings.Contains(text, " one") || !strings.Contains(text, "+root") {
		t.Error(text)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"format":1,"paths":{"/a":{"kind":"file","group":"g"},"/b":null},"pending":null,"before":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		l := Empty(disk.Local(), "/nowhere")
		if l.decode(data) != nil {
			return
		}
		l.mark([]string{"unit"})
		if !l.Stale("unit") || len(l.Written()) > len(l.Paths) {
			t.Error("it accepted a ledger that cannot be used")
		}
	})
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	m.Run()
}
