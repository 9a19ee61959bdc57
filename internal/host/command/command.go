// Package command runs a host's programs.
package command

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kubeferry/kubeferry/internal/ui"
)

const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Command is one run of a program.
type Command struct {
	// Args starts with the program's name or path.
	Args  []string
	Dir   string
	Env   []string
	Stdin io.Reader
	// Log, if set, gets the standard error as it comes.
	Log io.Writer
}

// New returns a command with no input.
func New(args ...string) Command { return Command{Args: args} }

// Runner runs commands on a host.
type Runner interface {
	// Find returns a program's path, or "".
	Find(name string) string
	// Run returns the standard output. A program that fails gives an *Error.
	Run(ctx context.Context, c Command) ([]byte, error)
}

// Error is a program's failure.
type Error struct {
	Args   []string
	Stderr string
	Cause  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("run %s: %v\n%s", strings.Join(e.Args, " "), e.Cause, ui.Tail(e.Stderr, 15))
}

func (e *Error) Unwrap() error { return e.Cause }

// Local runs commands on this machine.
type Local struct{}

// Find ignores the caller's PATH, which sudo and cron cut short, and looks where systemd's units do.
func (Local) Find(name string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// Run gives the program a clean environment, so that no proxy variable reaches
// the cluster. The program dies with this process.
func (l Local) Run(ctx context.Context, c Command) ([]byte, error) {
	program := c.Args[0]
	if path := l.Find(program); path != "" && !filepath.IsAbs(program) {
		program = path
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append([]string{"PATH=" + searchPath, "LC_ALL=C"}, c.Env...)
	cmd.Stdin = c.Stdin
	cmd.Stderr = &stderr
	if c.Log != nil {
		cmd.Stderr = io.MultiWriter(&stderr, c.Log)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.Output()
	if err != nil {
		return out, &Error{Args: c.Args, Stderr: stderr.String(), Cause: err}
	}
	return out, nil
}
