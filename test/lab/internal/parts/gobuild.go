// Package parts builds or installs the real programs that the lab serves and
// runs on. Each function returns a path inside the cache.
package parts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// build is one run of go build, in a pinned tool module or a generated one.
type build struct {
	Name     string
	Arch     string   // amd64 or arm64
	Module   string   // a folder of test/lab/modules
	GoMod    string   // used when there is no such folder
	Main     string   // the generated module's own main.go, if it has one
	Packages []string // main packages
	Set      []string // -X assignments
	Flags    []string // more flags for go build
	Test     bool     // compiles the packages' tests into programs instead
	Cgo      bool
	Debian   []string // packages that the C compiler needs
}

// args are the same for every part up to the linker's flags, so that parts
// share compiled packages. netgo and osusergo extend that to parts with cgo.
func (b build) args() []string {
	ldflags := "-s -w -extldflags=-static"
	for _, set := range b.Set {
		ldflags += " -X " + set
	}
	return append([]string{
		"-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false",
		"-tags=netgo,osusergo,static_build,seccomp,no_btrfs,no_devmapper,no_zfs,urfave_cli_no_docs",
		"-ldflags=" + ldflags,
	}, slices.Concat(b.Flags, b.Packages)...)
}

// get returns the folder that holds the build's programs.
func (b build) get(ctx context.Context, c *cache.Cache) (string, error) {
	recipe, err := b.recipe(ctx)
	if err != nil {
		return "", err
	}
	return c.Get(ctx, forArch(b.Name, b.Arch), recipe, func(dir string) error { return b.run(ctx, c, dir) })
}

// recipe lists everything that decides the result.
func (b build) recipe(ctx context.Context) ([]string, error) {
	recipe := append(b.args(), fmt.Sprint(b.Cgo), b.GoMod+b.Main)
	source, err := b.source(ctx)
	if err != nil || source == "" {
		return recipe, err
	}
	tree := os.DirFS(source)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		recipe = append(recipe, fmt.Sprintf("%s %x", path, sha256.Sum256(content)))
		return err
	})
	return recipe, err
}

// source returns the pinned module's folder, or "" if GoMod is to be used.
func (b build) source(ctx context.Context) (string, error) {
	// go:embed cannot reach into another module, so this reads the checkout.
	_, file, _, _ := runtime.Caller(0)
	here := filepath.Dir(file)
	if !filepath.IsAbs(here) { // built with -trimpath, which leaves the import path
		out, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", here).Output()
		if err != nil {
			return "", fmt.Errorf("find the lab's tool modules from outside the checkout: %w", err)
		}
		here = strings.TrimSpace(string(out))
	}
	dir := filepath.Join(here, "..", "..", "modules", b.Module)
	if _, err := os.Stat(dir); err != nil {
		if b.GoMod != "" {
			return "", nil
		}
		return "", fmt.Errorf("find tool module: %w", err)
	}
	return dir, nil
}

func (b build) generateModule(dir string) error {
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(b.GoMod), 0o644); err != nil || b.Main == "" {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "main.go"), []byte(b.Main), 0o644)
}

func (b build) run(ctx context.Context, c *cache.Cache, out string) error {
	source, err := b.source(ctx)
	if err != nil {
		return err
	}
	mode := "-mod=readonly"
	if source == "" {
		source, mode = out, "-mod=mod"
		if err := b.generateModule(out); err != nil {
			return err
		}
	}
	cgo, err := b.cgoEnvironment(ctx, c)
	if err != nil {
		return err
	}
	run := func(args ...string) error {
		cmd := command.New(ctx, "go", slices.Concat(args, []string{mode}, b.args())...)
		cmd.Dir = source
		// GOGC trades the compiler's memory for time.
		cmd.Env = append(os.Environ(), "GOGC=400", "GOWORK=off", "GOFLAGS=", "GOOS=linux", "GOARCH="+b.Arch)
		cmd.Env = append(cmd.Env, cgo...)
		return command.Run(cmd)
	}

	// Downloads overlap freely, but builds take turns: two at once would each
	// compile the packages that they have in common.
	if err := run("list", "-deps", fmt.Sprint("-test=", b.Test)); err != nil {
		return err
	}
	if err := install(ctx, c, b.Debian...); err != nil {
		return err
	}
	unlock, err := c.Lock(ctx, "compiler")
	if err != nil {
		return err
	}
	defer unlock()
	c.Log.Printf("compiling %s", forArch(b.Name, b.Arch))
	if b.Test {
		return run("test", "-c", "-vet=off", "-o", out+"/")
	}
	return run("build", "-o", out+"/")
}
