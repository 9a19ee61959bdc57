package bundler_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/bundler"
	"github.com/kubeferry/kubeferry/pkg/lock"
)

const (
	header = "apiVersion: kubeferry/v1\nkind: Bundle\nname: test\n"
	app    = "registry.example.com/app"
)

// project is a folder with a spec, a cache and an upstream of its own.
type project struct {
	*testing.T
	up       *upstreamtest.Server
	dir      string
	options  bundler.BuildOptions
	progress bytes.Buffer
}

func newProject(t *testing.T, spec string) *project {
	p := &project{T: t, up: upstreamtest.New(t), dir: t.TempDir()}
	p.options.Spec, p.options.Cache, p.options.Output = p.path("bundle.yaml"), t.TempDir(), p.path("out.tar")
	p.options.Mirrors, p.options.Progress = p.up.Mirrors(), &p.progress
	p.write("bundle.yaml", header+spec)
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v\nwant one with %q", err, text)
		}
	}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) {
	p.Helper()
	check(p.T, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	check(p.T, os.WriteFile(p.path(name), []byte(text), 0o644))
}

func (p *project) read(name string) []byte {
	p.Helper()
	data, err := os.ReadFile(p.path(name))
	check(p.T, err)
	return data
}

func (p *project) tryLock() error {
	_, err := bundler.Lock(p.Context(), bundler.LockOptions{Options: p.options.Options})
	return err
}

func (p *project) lock() *lock.Lock {
	p.Helper()
	check(p.T, p.tryLock())
	l, err := lock.Load(p.path("images.lock"))
	check(p.T, err)
	return l
}

func (p *project) tryBuild() error {
	_, err := bundler.Build(p.Context(), p.options)
	return err
}

// build locks, builds, and returns the verified archive.
func (p *project) build() *archive.Bundle {
	p.Helper()
	p.lock()
	check(p.T, p.tryBuild())
	b, err := archive.Open(p.Context(), p.options.Output, archive.Network{})
	check(p.T, err)
	check(p.T, b.Verify(p.Context(), nil))
	return b
}

func (p *project) blob(b *archive.Bundle, blob archive.Blob) []byte {
	p.Helper()
	r, err := b.Open(p.Context(), blob)
	check(p.T, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	check(p.T, err)
	return data
}

// withInstallers gives the project a small Go program of this version as each architecture's installer.
func (p *project) withInstallers(arches ...string) { p.withStampedInstallers(version.Stamp, arches...) }

func (p *project) withStampedInstallers(stamp string, arches ...string) {
	p.write("installers/main.go", fmt.Sprintf("package main\n\nfunc main() { print(%q) }\n", stamp))
	p.options.Installers = p.path("installers")
	for _, arch := range arches {
		cmd := exec.CommandContext(p.Context(), "go", "build", "-o", "nodeinstall-linux-"+arch, "main.go")
		cmd.Dir, cmd.Env = p.options.Installers, append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOFLAGS=-trimpath")
		if out, err := cmd.CombinedOutput(); err != nil {
			p.Fatalf("%v: %s", err, out)
		}
	}
}
