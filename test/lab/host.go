package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Host is a machine of a lab: a runc container with systemd as PID 1.
type Host struct {
	Name    string
	Address string

	lab    *Lab
	number int // the last byte of Address
}

// path names a file in the host's folder, which is also its runc bundle.
func (h *Host) path(elem ...string) string {
	return filepath.Join(h.lab.dir, h.id(), filepath.Join(elem...))
}

// id names the host's container, cgroup and folder.
func (h *Host) id() string { return strconv.Itoa(h.number) }

// runc returns the arguments for the runc that manages this host alone.
func (h *Host) runc(args ...string) []string {
	return append([]string{"--root", h.path("runc")}, args...)
}

// Command returns a command that runs in the host as root, in /root. Its exit
// code is the program's, and cancelling ctx kills the program's process group.
// Env and Dir apply outside the host: use env or sh to set them inside.
func (h *Host) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return h.exec(ctx, nil, name, args)
}

// Terminal is like Command, but gives the program a terminal. The command's
// standard streams must be one too.
func (h *Host) Terminal(ctx context.Context, name string, args ...string) *exec.Cmd {
	return h.exec(ctx, []string{"--tty", "--env", "TERM=" + os.Getenv("TERM")}, name, args)
}

func (h *Host) exec(ctx context.Context, flags []string, name string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.lab.state.Runc,
		slices.Concat(h.runc("exec", "--cwd", "/root"), flags, []string{h.id(), name}, args)...)
	cmd.Cancel = func() error { return killExec(cmd.Process) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// killExec kills what a runc exec started. Killing runc would leave it running.
func killExec(runc *os.Process) error {
	// Stopped, runc can neither start a child nor reap one and free its ID.
	if err := runc.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	pids := children(runc.Pid)
	for _, pid := range pids {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if len(pids) == 0 {
		return runc.Kill()
	}
	return runc.Signal(syscall.SIGCONT)
}

func children(parent int) []int {
	var pids []int
	for _, name := range subfolders("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		status, _ := os.ReadFile(filepath.Join("/proc", name, "status"))
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Run runs a shell script in the host and returns its combined output.
func (h *Host) Run(ctx context.Context, script string) (string, error) {
	out, err := h.Command(ctx, "sh", "-c", script).CombinedOutput()
	if err != nil {
		return string(out), fmt.Errorf("run %q on %s: %w\n%s", script, h.Name, errors.Join(err, ctx.Err()), out)
	}
	return string(out), nil
}

// EjectMedia empties /media/usb, now and on every later boot.
func (h *Host) EjectMedia() error {
	if err := os.WriteFile(h.path("ejected"), nil, 0o600); err != nil {
		return fmt.Errorf("eject the media of %s: %w", h.Name, err)
	}
	if h.pid() == 0 {
		return nil
	}
	_, err := h.Run(context.Background(), "! mountpoint -q "+mediaPath+" || umount --lazy "+mediaPath)
	return err
}

// media returns the folder to mount at the next boot, or "".
func (h *Host) media() string {
	if _, err := os.Stat(h.path("ejected")); err == nil {
		return ""
	}
	return h.lab.state.Media
}
