// Package host is the seam to the machine: its programs, kernel and network.
package host

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Find returns a program's path, or "". It ignores the caller's PATH, which
// sudo and cron cut short, and looks where systemd's units do.
func Find(name string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// Command returns a command with a clean environment, so that no proxy
// variable reaches the cluster. It dies with this process.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if path := Find(name); path != "" && !filepath.IsAbs(name) {
		name = path
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = []string{"PATH=" + searchPath, "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Output runs a command. Its error carries the command and what it complained of.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("run %s: %w\n%s", strings.Join(cmd.Args, " "), err, Tail(stderr.String(), 15))
	}
	return out, nil
}

// Run runs a program and returns its standard output.
func Run(ctx context.Context, name string, args ...string) ([]byte, error) {
	return Output(Command(ctx, name, args...))
}

// Tail returns the last lines of text, each cut to a readable length.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.500s", line)
	}
	return strings.Join(lines, "\n")
}

// Exists reports whether anything is at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Relabel gives files the SELinux labels of their paths, where SELinux is on.
func Relabel(ctx context.Context, paths []string) error {
	if len(paths) == 0 || !Exists("/sys/fs/selinux/enforce") || Find("restorecon") == "" {
		return nil
	}
	_, err := Run(ctx, "restorecon", paths...)
	return err
}
