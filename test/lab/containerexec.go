package lab

import (
	"context"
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

// runc returns the arguments for the runc that manages this host alone.
func (h container) runc(args ...string) []string {
	return append([]string{"--root", h.path("runc")}, args...)
}

func (h container) command(ctx context.Context, terminal bool, name string, args []string) *exec.Cmd {
	var flags []string
	if terminal {
		flags = []string{"--tty", "--env", "TERM=" + os.Getenv("TERM")}
	}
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
