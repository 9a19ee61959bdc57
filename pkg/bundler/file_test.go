package bundler_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/unpack"
	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

func TestExtractedFilesComeBackWhole(t *testing.T) {
	p := newProject(t, `files: [{name: helm, url: "https://files.example.com/helm-{arch}.tgz", extract: {"linux-{arch}/h*": /opt/bin/}, mode: "0750"}]`)
	members := map[string][]byte{"linux-amd64/helm": upstreamtest.Program("amd64", ""), "linux-amd64/hollow": {}, "linux-amd64/LICENSE": []byte("text")}
	p.up.File("https://files.example.com/helm-amd64.tgz", upstreamtest.Tarball(members))
	b := p.build()
	entries := b.Contents.Files[0].Entries
	if len(entries) != 2 {
		t.Fatalf("got %v, want two entries", entries)
	}
	for i, name := range []string{"helm", "hollow"} {
		r, err := unpack.Zstd(bytes.NewReader(p.blob(b, entries[i].Stored)))
		check(t, err)
		data, err := io.ReadAll(r)
		check(t, err)
		if entries[i].Path != "/opt/bin/"+name || entries[i].Mode != 0o750 || !bytes.Equal(data, members["linux-amd64/"+name]) {
			t.Errorf("entry %d is %+v, want %s", i, entries[i], name)
		}
	}
}

func TestWrongArchitectureFailsTheBuild(t *testing.T) {
	p := newProject(t, "platforms: [linux/amd64, linux/arm64]\nfiles: [{name: tool, path: tool}]")
	p.write("tool", string(upstreamtest.Program("amd64", "")))
	p.lock()
	wantError(t, p.tryBuild(), "file tool for linux/arm64", "is a program for amd64")
}

func TestChangedFilesAreNoticed(t *testing.T) {
	p := newProject(t, "files: [{name: local, path: notes}, {name: remote, url: https://files.example.com/notes}]")
	p.write("notes", "one")
	p.up.File("https://files.example.com/notes", []byte("one"))
	p.build()
	p.write("notes", "two")
	wantError(t, p.tryBuild(), "file local", "bundle lock --update")
	p.options.Offline = true
	if got := p.changes(bundler.LockOptions{Check: true}); len(got) != 1 || got[0].Name != "local" {
		t.Errorf("an offline check found %v, want the local file", got)
	}
	p.up.File("https://files.example.com/notes", []byte("two"))
	p.options.Offline, p.options.Cache = false, t.TempDir()
	wantError(t, p.tryBuild(), "file local", "file remote")
}

func TestTwoFilesCannotShareAPath(t *testing.T) {
	p := newProject(t, "files: [{name: a, path: notes, install: /etc/x}, {name: b, path: notes, install: /etc/x}]")
	p.write("notes", "one")
	p.lock()
	wantError(t, p.tryBuild(), "/etc/x would be installed twice")
}

func TestAnOfflineCheckReadsALocalFileWhateverPinsIt(t *testing.T) {
	const sums = "https://files.example.com/notes.sha256"
	sum := digest.FromString("one").Encoded()
	for _, pin := range []string{"sha256: " + sum, "checksumURL: " + sums} {
		p := newProject(t, "files: [{name: local, path: notes, "+pin+"}]")
		p.write("notes", "one")
		p.up.File(sums, []byte(sum))
		p.build()
		p.options.Offline = true
		if got := p.changes(bundler.LockOptions{Check: true}); len(got) != 0 {
			t.Errorf("with %s, an unchanged file gives %v", pin, got)
		}
		p.write("notes", "two")
		if got := p.changes(bundler.LockOptions{Check: true}); len(got) != 1 {
			t.Errorf("with %s, an edited file gives %v", pin, got)
		}
	}
}
