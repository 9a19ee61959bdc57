//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/test/lab"
)

// bundlerDir is a folder with a spec, a cache and a home of its own.
type bundlerDir struct {
	*testing.T
	up  *lab.Upstream
	dir string
	env []string
}

func bundlerCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bundlerUpstream(t *testing.T) *lab.Upstream {
	up, err := lab.StartUpstream(t.Context(), t.Output())
	bundlerCheck(t, err)
	t.Cleanup(func() { bundlerCheck(t, up.Close()) })
	return up
}

func bundlerProject(t *testing.T, up *lab.Upstream, spec string) *bundlerDir {
	d := &bundlerDir{T: t, up: up, dir: t.TempDir()}
	d.env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "COSIGN_PASSWORD=secret"}
	d.write("bundle.yaml", spec)
	return d
}

func (d *bundlerDir) path(name string) string { return filepath.Join(d.dir, name) }

func (d *bundlerDir) write(name, text string) {
	bundlerCheck(d.T, os.WriteFile(d.path(name), []byte(text), 0o644))
}

func (d *bundlerDir) sum(name string) string {
	sum, err := blob.SumFile(d.Context(), d.path(name))
	bundlerCheck(d.T, err)
	return sum.String()
}

// try runs a command line, whose words hold no spaces. bundle reaches the upstream.
func (d *bundlerDir) try(line string) (stdout, stderr string, err error) {
	d.Helper()
	args := strings.Fields(line)
	switch args[0] {
	case "bundle":
		args[0], err = filepath.Abs("../../bin/bundle")
		if args[1] == "lock" || args[1] == "build" {
			for _, mirror := range d.up.Mirrors() {
				args = append(args, "--mirror", mirror)
			}
		}
	case "skopeo", "crane", "cosign":
		args[0], err = lab.Tool(d.Context(), args[0])
	}
	bundlerCheck(d.T, err)
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(d.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.dir, d.env, &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (d *bundlerDir) run(line string) string {
	d.Helper()
	stdout, stderr, err := d.try(line)
	if err != nil {
		d.Fatalf("%s: %v\n%s%s", line, err, stdout, stderr)
	}
	return stdout
}

func (d *bundlerDir) refused(line string, texts ...string) {
	d.Helper()
	stdout, stderr, err := d.try(line)
	for _, text := range texts {
		if err == nil || !strings.Contains(stdout+stderr, text) {
			d.Errorf("%s: got %v, want a failure with %q:\n%s%s", line, err, text, stdout, stderr)
		}
	}
}

func (d *bundlerDir) equal(what, got, want string) {
	d.Helper()
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		d.Errorf("%s is %s, want %s", what, got, want)
	}
}
